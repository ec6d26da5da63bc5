// What the customer can do on the page. It follows drawing.js.

const ROUTES = location.pathname.replace(/account\/?$/, "");
const DOUBLE_TAP = 600; // milliseconds
const CAUSES = { 400: "invalid", 401: "signed-out", 403: "refused", 409: "not-changed" };

/** The server refuses the call if another tab has since changed who is signed in. */
function askForThisAccount(path, init) {
  const url = `${ROUTES}${path}${path.includes("?") ? "&" : "?"}caller=${shownCaller()}`;
  return ask(url, init);
}

/** Runs a call once, however often its button is pressed. Null if it gets no answer. */
async function whileBusy(button, call) {
  button.ariaDisabled = "true"; // `disabled` would drop the focus
  const response = await call().catch(() => null);
  button.ariaDisabled = null;
  return response;
}

/** The second tap of a double tap must not land on a button that has only just appeared. */
function open(dialog) {
  say(null, dialog);
  dialog.classList.add("opening");
  setTimeout(() => dialog.classList.remove("opening"), DOUBLE_TAP);
  dialog.showModal();
}

async function createKey(form) {
  const button = form.querySelector("button");
  if (button.ariaDisabled) return;
  const response = await whileBusy(button, async () => {
    const body = JSON.stringify({ name: form.elements.name.value.trim() });
    const headers = { "Content-Type": "application/json" };
    const answer = await askForThisAccount("keys", { method: "POST", headers, body });
    if (answer.ok) showNewKey((await answer.json()).key);
    return answer;
  });
  // Even after a failure: the key may have been made after all, or the account may be full.
  await refresh();
  if (response?.ok) return;
  say(CAUSES[response?.status] ?? "unsure_created");
  (find("#key-name") ?? find("#keys-title"))?.focus();
}

function showNewKey(key) {
  find("form")?.reset();
  find("#new-key code").textContent = key;
  open(find("#new-key"));
}

async function copyKey() {
  const dialog = find("#new-key");
  const key = dialog.querySelector("code");
  try {
    await navigator.clipboard.writeText(key.textContent);
    say("copied", dialog);
  } catch {
    getSelection().selectAllChildren(key); // there is no clipboard without HTTPS, or without leave
    say("selected", dialog);
  }
}

function forgetNewKey() {
  find("#new-key code").replaceChildren();
  find("#keys-title")?.focus(); // the form that had the focus has been drawn anew
}

function confirmRevoking(row) {
  const dialog = find("#revoke");
  Object.assign(dialog.dataset, row.dataset);
  dialog.querySelector(".which").replaceChildren(row.querySelector(".key-name").cloneNode(true));
  open(dialog);
}

async function revokeKey(button) {
  if (button.ariaDisabled) return;
  const dialog = find("#revoke");
  const [{ key, name }, caller] = [dialog.dataset, shownCaller()];
  const response = await whileBusy(button, () =>
    askForThisAccount(`keys/${key}`, { method: "DELETE" }),
  );
  const isFresh = (await refresh()) && caller === shownCaller() && find("#key-list");
  // Another tab or another manager may have been first, but only the list can show that.
  const wasGone = response?.status === 404 && isFresh && !find(`li[data-key="${key}"]`);
  if (!response?.ok && !wasGone) {
    const cause = CAUSES[response?.status];
    // A key can leave the list and still work, until a second try completes the change.
    if (!cause && caller === shownCaller() && !dialog.open) open(dialog);
    return say(cause ?? "unsure_revoked", dialog.open ? dialog : undefined);
  }

  dialog.close();
  find(`li[data-key="${key}"]`)?.remove();
  find("#keys-title")?.focus();
  const message = find("[data-message=revoked]");
  message.textContent = message.dataset.text.split("{name}").join(name);
  say("revoked");
}

/** A plain link would send no token, and would show a failure as a page of JSON. */
async function download(link) {
  if (link.ariaDisabled) return;
  const response = await whileBusy(link, async () => {
    const answer = await askForThisAccount(link.getAttribute("href"));
    if (answer.ok) save(await answer.blob(), link.download);
    return answer;
  });
  if (response?.ok) return;
  await refresh();
  say("not-downloaded");
}

function save(content, download) {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), TIMEOUT);
}

const ACTIONS = {
  copy: copyKey,
  confirm: (button) => confirmRevoking(button.closest("li")),
  revoke: revokeKey,
  close: (button) => button.closest("dialog").close(),
  download,
  refresh,
  reload: () => location.reload(),
};

addEventListener("click", (event) => {
  if (!event.target.closest("#messages")) say(null); // the customer has moved on
  const button = event.target.closest("[data-action]");
  if (!button) return;
  event.preventDefault();
  ACTIONS[button.dataset.action](button);
});

addEventListener("submit", (event) => {
  event.preventDefault();
  createKey(event.target);
});

find("#new-key")?.addEventListener("close", forgetNewKey);
