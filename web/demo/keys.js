// API keys in an app's own interface, through the client.

import { clearMessages, client, telling, visitor } from "./api.js";
import { $, oneAtATime, policy, words } from "./page.js";

let shownOnce = null; // the id of the key whose secret is on the page

export async function showKeys() {
  const { user } = visitor;
  $("#keys").hidden = !policy.keyHeader;
  $("#keys-for-guests").hidden = user !== null;
  $("#create-key").hidden = user === null;
  const keys = (policy.keyHeader && user !== null && (await telling(client.keys))) || [];
  if (user !== visitor.user) return;
  $("#key-list").replaceChildren(...keys.map(keyRow));
  if (!keys.some(({ id }) => id === shownOnce)) showSecret(null);
}

function keyRow({ id, name, hint }) {
  const row = $("#key").content.firstElementChild.cloneNode(true);
  const [title, code, button] = row.children;
  title.textContent = name || words.unnamed;
  code.textContent = hint;
  button.textContent = words.revoke;
  button.ariaLabel = `${words.revoke} ${title.textContent}`;
  button.onclick = oneAtATime(async () => {
    if (!confirm(words.confirmRevoke)) return;
    clearMessages();
    await telling(() => client.revokeKey(id));
    await showKeys();
    $("#keys h2").focus();
  });
  return row;
}

function showSecret(made) {
  const url = `${location.origin}/api/search?q=padaria`;
  shownOnce = made?.id;
  $("#new-key").hidden = !made;
  $("#new-key code").textContent = made && `curl -H '${policy.keyHeader}: ${made.key}' '${url}'`;
}

$("#create-key").onsubmit = oneAtATime(async () => {
  clearMessages();
  const made = await telling(() => client.createKey($("[name=key-name]").value.trim()));
  if (!made) return;
  $("#create-key").reset();
  showSecret(made);
  $("#new-key").focus();
  await showKeys();
});
