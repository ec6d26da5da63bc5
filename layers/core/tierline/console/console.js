// The console works without this script. It only spares the operator some second steps.

// A browser shows the answer to the last of two clicks, and a new key is in the first.
for (const form of document.querySelectorAll("form[data-once]")) {
  const button = form.querySelector("button");
  form.addEventListener("submit", () => { button.disabled = true; });
  addEventListener("pageshow", () => { button.disabled = false; });
}

// A reload then shows the caller as they stand, and neither a stale notice nor a resent form.
const settled = document.querySelector("[data-settles-at]");
if (settled) history.replaceState(null, "", settled.dataset.settlesAt);

const copy = document.querySelector("#copy");
if (copy) {
  const key = document.querySelector("#new-key");
  const outcome = document.querySelector("#copied");
  copy.hidden = false;
  copy.addEventListener("click", async () => {
    getSelection().selectAllChildren(key);
    try {
      await navigator.clipboard.writeText(key.textContent);
      outcome.textContent = "Copied.";
    } catch {
      outcome.textContent = "This browser would not copy it. It is selected, so copy it by hand.";
    }
  });
}
