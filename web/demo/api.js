// The demo's calls to its API, and who is signed in.

import { createClient } from "../tierline.js";
import { $, offer, policy, words } from "./page.js";

export const WARN_AT = 5;
const TIMEOUT = 30_000;

export const client = createClient({
  warnAt: WARN_AT,
  upgradeUrl: policy.upgradeUrl,
  unit: offer.unit,
  quotaLabels: offer.quotaLabels,
  signIn: () => $("#sign-in").click(),
});

/** As tierline last gave them. `caller` is a user or an organisation, and null for a guest. */
export const visitor = {};

export function becomeGuest() {
  Object.assign(visitor, { caller: null, plan: "anon", ends: false, isFixed: false, blocked: false });
}

/** What the action gives, or null when the visitor has been told why it failed. */
export async function telling(action) {
  try {
    return await action();
  } catch (error) {
    // The server's own message is in English. The client's banner explains a 401 and a 429.
    const problem = error.status ? (words.refusals[error.status] ?? words.failed) : words.offline;
    if (![401, 429].includes(error.status)) $("#problem").textContent = problem;
    return null;
  }
}

/** The answer's JSON, or null. */
export function call(path, body) {
  clearMessages();
  return telling(async () => {
    const sending = body && { method: "POST", body: JSON.stringify(body) };
    const response = await client.fetch(path, { ...sending, signal: AbortSignal.timeout(TIMEOUT) });
    if (response.ok) return response.json();
    throw Object.assign(new Error(response.statusText), { status: response.status });
  });
}

export function clearMessages() {
  $("#problem").textContent = $("#news").textContent = "";
}

/** Costs no quota. */
export async function askWhoIsThere() {
  const usage = await telling(client.usage);
  if (!usage) return;
  const { caller, plan, ends, blocked, plan_is_fixed: isFixed } = usage;
  Object.assign(visitor, { caller: caller.startsWith("ip:") ? null : caller, plan, ends, blocked, isFixed });
}

/** In the policy's cookie, so that other tabs, the limit page and the account page have it too. */
export function keepToken(token) {
  const value = token ?? "; Max-Age=0";
  document.cookie = `${policy.cookie}=${value}; Path=/; SameSite=Strict`;
  becomeGuest();
  client.forget();
}

becomeGuest();
