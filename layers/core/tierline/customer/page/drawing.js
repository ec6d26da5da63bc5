// The server draws every state of the page. This asks it again whenever that may have changed.

const find = (selector) => document.querySelector(selector);
const TIMEOUT = 20_000;
const DAY = 86_400_000;

/** The account that is on the page, encoded for a URL. A guest has none. */
const shownCaller = () => find("main").dataset.caller;
const HAS_COOKIE = Boolean(shownCaller());

let latest; // the refresh that was asked for last
let timer;

/** A site without the cookie links to #token=…, which is kept here and out of the address. */
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) history.replaceState({ token }, "", location.pathname + location.search);
  // Anyone can write such a link, so it never takes a customer out of their own account.
  return HAS_COOKIE ? null : history.state?.token;
}

function ask(url, { headers, ...init } = {}) {
  const token = takeToken();
  return fetch(url, {
    ...init,
    headers: { ...headers, ...(token && { Authorization: `Bearer ${token}` }) },
    signal: AbortSignal.timeout(TIMEOUT),
  });
}

/** Shows the one message of that name, or none. */
function say(name, within = find("#messages")) {
  for (const message of within.querySelectorAll("[data-message]")) {
    message.hidden = message.dataset.message !== name;
  }
}

/** Brings the page up to date, or else says that it is not. Resolves to whether it is. */
function refresh() {
  const mine = ask(location.href)
    .then((response) => response.text())
    .catch(() => "")
    .then((html) => (mine === latest ? adopt(html) : latest));
  return (latest = mine);
}

function adopt(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const fresh = page.querySelector("#messages + main:not([data-unavailable])");
  find("#stale").hidden = Boolean(fresh);
  if (!fresh) return false;
  fresh.querySelectorAll("time").forEach(showInOwnTime);
  if (fresh.dataset.caller === shownCaller()) {
    replaceWhatChanged(fresh);
  } else {
    find("#revoke")?.close();
    if (fresh.dataset.caller) find("#new-key")?.close(); // it is not this account's key
    say(fresh.dataset.caller && !find("main").hidden ? "switched" : null);
    find("main").replaceWith(fresh);
  }
  refreshWhenDue(fresh);
  return true;
}

/** Leaves alone what the customer is typing, has opened or is about to press. */
function replaceWhatChanged(fresh) {
  const focused = document.activeElement.id;
  for (const field of fresh.querySelectorAll("input, details")) {
    const property = field.matches("input") ? "value" : "open";
    field[property] = document.getElementById(field.id)?.[property] ?? field[property];
  }
  const [before, after] = [find("main"), fresh].map((main) => [...main.querySelectorAll("[data-part]")]);
  if (after.length && before.map(({ id }) => id).join() === after.map(({ id }) => id).join()) {
    before.forEach((part, index) => part.isEqualNode(after[index]) || part.replaceWith(after[index]));
  } else {
    find("main").replaceWith(fresh);
  }
  find("main").hidden = false;
  document.getElementById(focused)?.focus({ preventScroll: true });
}

/** When a period, a plan or a block ends. */
function refreshWhenDue({ dataset }) {
  clearTimeout(timer);
  if (dataset.trueFor) timer = setTimeout(refresh, Math.min(Number(dataset.trueFor) + 1000, DAY));
}

/** The page was drawn for a guest, because a link cannot send the token. */
async function drawForTheToken() {
  for (const link of document.querySelectorAll(".languages a")) {
    link.onclick = (event) => {
      event.preventDefault();
      history.replaceState(history.state, "", link.href);
      location.reload();
    };
  }
  find("main").hidden = true;
  if (await refresh()) return;
  find("main").replaceChildren(find("#unavailable").content);
  find("main").hidden = false;
  find("#stale").hidden = true;
}

onReturn(refresh);
// Back from the checkout, or after signing out, a page from the browser's memory would be wrong.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
addEventListener("hashchange", () => takeToken() && location.reload());

if (takeToken()) drawForTheToken();
else refreshWhenDue(find("main"));
