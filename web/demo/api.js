// The demo's calls to its API, and who is signed in.

import { AccountError, createClient } from "../tierline.js";
import { $, offer, policy, words } from "./page.js";

export const WARN_AT = 5;

export const client = createClient({
  warnAt: WARN_AT,
  upgradeUrl: policy.upgradeUrl,
  unit: offer.unit,
  signIn: () => $("#sign-in").click(),
});

/** As tierline last gave them. `user` is null for a guest. */
export const visitor = { user: null, plan: "anon" };

/** What the action gives, or null when the visitor has been told why it failed. */
export async function telling(action) {
  try {
    return await action();
  } catch (error) {
    if (!(error instanceof AccountError)) $("#problem").textContent = words.offline;
    else if (error.status !== 429) $("#problem").textContent = error.message;
    return null;
  }
}

/** The answer's JSON, or null. The client explains a 429. */
export function call(path, body) {
  clearMessages();
  return telling(async () => {
    const response = await client.fetch(path, body && { method: "POST", body: JSON.stringify(body) });
    const answer = await response.json();
    if (response.ok) return answer;
    if (response.status === 409) $("#problem").textContent = words.notAnUpgrade;
    else if (response.status !== 429) $("#problem").textContent = answer.detail ?? answer.message;
    return null;
  });
}

export function clearMessages() {
  $("#problem").textContent = $("#news").textContent = "";
}

/** Costs no quota. */
export async function askWhoIsThere() {
  const usage = await telling(client.usage);
  if (!usage) return;
  visitor.user = usage.caller.startsWith("user:") ? usage.caller.slice("user:".length) : null;
  visitor.plan = usage.plan;
}

/** In the policy's cookie, so that other tabs, the limit page and the account page have it too. */
export function keepToken(token) {
  const value = token ?? "; Max-Age=0";
  document.cookie = `${policy.cookie}=${value}; Path=/; SameSite=Strict`;
  Object.assign(visitor, { user: null, plan: "anon" });
  client.forget();
}
