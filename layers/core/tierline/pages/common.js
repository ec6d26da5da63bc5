// For every page: times in the reader's own zone, the top bar, and a return to the page.

/** Back may restore a page without loading it, and much may be done in another tab or window. */
function onReturn(action) {
  let isUnderWay = false; // a change of tab brings both events
  const run = async () => {
    if (document.hidden || isUnderWay) return;
    isUnderWay = true;
    await action();
    isUnderWay = false;
  };
  document.addEventListener("visibilitychange", run);
  addEventListener("focus", run);
}

/** The page's language, in the visitor's regional form if they have one: en-GB has no "PM". */
function locale() {
  const page = document.documentElement.lang;
  return navigator.languages.find((tag) => tag.startsWith(`${page.slice(0, 2)}-`)) ?? page;
}

function showInOwnTime(time) {
  const clock = { weekday: "short", hour: "numeric", minute: "2-digit", timeZoneName: "short" };
  time.textContent = new Date(time.dateTime).toLocaleString(locale(), {
    day: "numeric",
    month: "short",
    ...("day" in time.dataset ? { year: "numeric" } : clock),
  });
}

document.querySelectorAll("time").forEach(showInOwnTime);

for (const button of document.querySelectorAll("[data-back]")) {
  button.hidden = history.length < 2;
  button.onclick = () => history.back();
}

// In place, so that going back still leaves the page.
for (const link of document.querySelectorAll(".languages a")) {
  link.onclick = (event) => {
    event.preventDefault();
    location.replace(link.href);
  };
}
