// The server draws every state of the page. After a change, this asks it for the page again.

const find = (selector) => document.querySelector(selector);
const KEYS = location.pathname.replace(/account\/?$/, "keys");
const TIMEOUT = 20_000;
const HAS_COOKIE = "signedIn" in find("main").dataset;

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

/** Replaces one part with the server's present one. False if the server has no such part now. */
async function redraw(selector) {
  const html = await ask(location.href).then((response) => response.text(), () => "");
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector(selector);
  if (!fresh) return false;
  find(selector).replaceWith(fresh);
  fresh.querySelectorAll("time").forEach(showInOwnTime);
  return true;
}

/** Shows the one message of that name within a part, or none. */
function say(part, name) {
  for (const message of part.querySelectorAll("[data-message]")) {
    message.hidden = message.dataset.message !== name;
  }
}

/** Runs a call once, however often its button is pressed. Null if it gets no answer. */
async function whileBusy(button, call) {
  button.ariaDisabled = "true"; // `disabled` would drop the focus
  const response = await call().catch(() => null);
  button.ariaDisabled = null;
  return response;
}

function causeOf(response) {
  if (response?.status === 401) return "signed-out";
  return response && response.status < 500 ? "refused" : "failed";
}

async function createKey(form) {
  const button = form.querySelector("button");
  if (button.ariaDisabled) return;
  say(find("#keys"), null);
  const name = form.elements.name.value.trim();
  const response = await whileBusy(button, async () => {
    const headers = { "Content-Type": "application/json" };
    const answer = await ask(KEYS, { method: "POST", headers, body: JSON.stringify({ name }) });
    if (answer.ok) showNewKey((await answer.json()).key);
    return answer;
  });
  if (response?.ok) form.reset();
  // Even after a failure: the key may have been made after all, or the account may be full.
  const isFresh = await redraw("#key-list");
  if (response?.ok) return say(find("#keys"), isFresh ? null : "stale");
  say(find("#keys"), causeOf(response));
  find("#key-name")?.setAttribute("value", name);
  (find("#key-name") ?? find("#keys-title")).focus();
}

function showNewKey(key) {
  const dialog = find("#new-key");
  dialog.querySelector("code").textContent = key;
  say(dialog, null);
  dialog.showModal();
}

async function copyKey() {
  const dialog = find("#new-key");
  const key = dialog.querySelector("code");
  try {
    await navigator.clipboard.writeText(key.textContent);
    say(dialog, "copied");
  } catch {
    getSelection().selectAllChildren(key); // there is no clipboard without HTTPS, or without leave
    say(dialog, "selected");
  }
}

function confirmRevoking(row) {
  const dialog = find("#revoke");
  dialog.dataset.key = row.dataset.key;
  dialog.querySelector(".which").replaceChildren(row.querySelector(".key-name").cloneNode(true));
  say(dialog, null);
  dialog.showModal();
}

async function revokeKey(button) {
  if (button.ariaDisabled) return;
  const dialog = find("#revoke");
  const url = `${KEYS}/${dialog.dataset.key}`;
  const response = await whileBusy(button, () => ask(url, { method: "DELETE" }));
  // After 404 it is gone all the same: another tab or another manager was first.
  if (!response?.ok && response?.status !== 404) {
    return say(dialog.open ? dialog : find("#keys"), causeOf(response));
  }
  dialog.close();
  find("#keys-title").focus();
  say(find("#keys"), (await redraw("#key-list")) ? "revoked" : "stale");
}

const ACTIONS = {
  copy: copyKey,
  confirm: (button) => confirmRevoking(button.closest("li")),
  revoke: revokeKey,
  close: (button) => button.closest("dialog").close(),
  reload: () => location.reload(),
};

addEventListener("click", ({ target }) => {
  const button = target.closest("[data-action]");
  if (button) ACTIONS[button.dataset.action](button);
});

addEventListener("submit", (event) => {
  event.preventDefault();
  createKey(event.target);
});

function forgetNewKey() {
  find("#new-key code")?.replaceChildren();
  find("#keys-title")?.focus(); // the form that had the focus has been drawn anew
}

addEventListener("close", ({ target }) => target.id === "new-key" && forgetNewKey(), true);

// Back from the checkout, or after signing out, a page from the browser's memory would be wrong.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
addEventListener("hashchange", () => takeToken() && location.reload());

if (takeToken()) {
  for (const link of document.querySelectorAll(".languages a")) {
    link.onclick = (event) => {
      event.preventDefault();
      history.replaceState(history.state, "", link.href);
      location.reload();
    };
  }
  find("main").hidden = true; // it was drawn for a guest
  if (!(await redraw("main"))) {
    find("main").replaceChildren(find("#unavailable").content);
    find("main").hidden = false;
  }
}
