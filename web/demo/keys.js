// API keys in an app's own interface, through the client.

import { clearMessages, client, telling, visitor } from "./api.js";
import { $, oneAtATime, policy, words } from "./page.js";

let listed = null; // the caller whose keys are on the page
let shownOnce = null; // the id of the key whose secret is on the page

export async function showKeys() {
  const { caller } = visitor;
  $("#keys").hidden = !policy.keyHeader;
  $("#keys-for-guests").hidden = caller !== null;
  $("#create-key").hidden = caller === null || visitor.blocked;
  const list = () => client.keys({ caller }).catch(hideFromMembers);
  const keys = policy.keyHeader && caller !== null ? await telling(list) : [];
  if (caller !== visitor.caller || (!keys && caller === listed)) return;
  listed = caller;
  $("#key-list").replaceChildren(...(keys ?? []).map(keyRow));
  if (!keys?.some(({ id }) => id === shownOnce)) showSecret(null);
}

/** Only a manager may see an organisation's keys, which is no failure. */
function hideFromMembers(error) {
  if (error.status !== 403) throw error;
  $("#keys").hidden = true;
  return [];
}

function keyRow({ id, name, hint }) {
  const row = $("#key").content.firstElementChild.cloneNode(true);
  const [title, code, button] = row.children;
  title.textContent = name || words.unnamed;
  code.textContent = hint;
  button.textContent = words.revoke;
  button.ariaLabel = `${words.revoke} ${title.textContent}`;
  button.onclick = oneAtATime(async () => {
    if (!confirm(words.confirmRevoke(name || hint))) return;
    clearMessages();
    await telling(() => client.revokeKey(id, { caller: listed }));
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
  const name = $("[name=key-name]").value.trim();
  const made = await telling(() => client.createKey(name, { caller: visitor.caller }));
  if (!made) return showKeys(); // it may have been made all the same
  $("#create-key").reset();
  showSecret(made);
  $("#new-key").focus();
  await showKeys();
});
