// Which view is shown. The address decides, so that Back, Forward and a reload all work.
// The limit page's and the account page's buttons lead here, with `step`, `plan` or `pack`.

import { askWhoIsThere, becomeGuest, call, clearMessages, client } from "./api.js";
import { keepToken, visitor } from "./api.js";
import { obstacleTo, prepareOrder, sendOrder, showPacks } from "./checkout.js";
import { showKeys } from "./keys.js";
import { $, ignoreDoubleClicks, offer, oneAtATime, policy } from "./page.js";
import { submitting, switchLanguage, translate, words } from "./page.js";
import "./quota.js";
import { forgetResults, resume, searchBox, searchUrl } from "./search.js";

const asked = (name) => new URLSearchParams(location.search).get(name);

/** Only the search is taken from the way back. */
function queryToResume() {
  return asked("q") ?? new URLSearchParams(asked("return_to")?.split("?")[1]).get("q") ?? "";
}

function wanted() {
  const [plan, pack] = [asked("plan"), asked("pack")];
  if (Object.hasOwn(offer.packs, pack)) return { pack };
  return Object.hasOwn(offer.plans, plan) ? { plan } : null;
}

async function route(options) {
  showVisitor();
  const purchase = wanted();
  if ((purchase || asked("step")) && !visitor.caller) return show("signup", $("[name=user]"));
  const obstacle = purchase && obstacleTo(purchase);
  if (!purchase || obstacle) return carryOn(obstacle, options);
  prepareOrder(purchase);
  show("checkout", $("#checkout h1"));
}

/** The step's entry in the history is replaced, so Back does not offer it again. */
async function carryOn(news, { movesFocus = true, maySpend = false } = {}) {
  const query = queryToResume();
  history.replaceState(null, "", searchUrl(query));
  show("search", movesFocus ? searchBox : null);
  await Promise.all([resume(query, maySpend), showKeys()]);
  if (news) $("#news").textContent = news;
}

function show(name, focused) {
  for (const view of document.querySelectorAll(".view")) view.hidden = view.id !== name;
  focused?.focus();
}

function showVisitor() {
  const { caller } = visitor;
  $("#user").textContent = caller?.slice(caller.indexOf(":") + 1) ?? "";
  $("#sign-in").hidden = Boolean(caller);
  $("#user").hidden = $("#sign-out").hidden = !caller;
  showPacks((pack) => openStep({ step: "checkout", pack }));
}

function openStep(parameters) {
  if (!$("#search").hidden) {
    const query = new URLSearchParams({ ...parameters, return_to: searchUrl(queryToResume()) });
    history.pushState({ isFromSearch: true }, "", `/?${query}`);
  }
  clearMessages();
  route();
}

function cancelStep() {
  clearMessages();
  if (history.state?.isFromSearch) history.back();
  else carryOn();
}

async function signIn() {
  keepToken(null); // a policy may refuse every call that has a stale one
  const answer = await call("/api/auth/login", { user: $("[name=user]").value.trim() });
  if (!answer) return;
  $("[name=user]").value = "";
  keepToken(answer.token);
  await askWhoIsThere();
  await route({ maySpend: true });
}

async function signOut() {
  keepToken(null);
  forgetResults();
  clearMessages();
  history.replaceState(null, "", "/");
  await route({ movesFocus: false });
  $("#sign-in").focus();
  await askWhoIsThere();
}

async function pay() {
  const { caller } = visitor;
  if (await sendOrder()) {
    await askWhoIsThere();
    return carryOn(words.paid, { maySpend: true });
  }
  await catchUp();
  if (caller !== visitor.caller) $("#problem").textContent = words.refusals[409];
}

/** Another tab may have signed in, signed out or paid. */
async function catchUp() {
  const before = { ...visitor };
  await askWhoIsThere();
  if (JSON.stringify(visitor) === JSON.stringify(before)) return;
  if (before.caller && before.caller !== visitor.caller && !needsSignIn()) {
    forgetResults();
    if (!$("#search").hidden) history.replaceState(null, "", "/");
  }
  clearMessages();
  await route();
}

const needsSignIn = () => client.getState().notice?.kind === "signIn";

/** Any reply can tell that the session has expired, or that the visitor is blocked. */
function heed({ notice }) {
  if (needsSignIn() && visitor.caller) becomeGuest();
  else if (notice?.kind === "blocked" && !visitor.blocked) visitor.blocked = true;
  else return;
  showVisitor();
  showKeys();
}

translate();
ignoreDoubleClicks();
$("#free-plan").textContent = words.freePlan(offer.plans.free.quota);
$("#more").hidden = Boolean(policy.keyHeader) || Object.keys(offer.packs).length > 0;
$("#signup").onsubmit = submitting(signIn, words.signingIn);
$("#checkout").onsubmit = submitting(pay, words.paying);
$("#signup").onreset = $("#checkout").onreset = cancelStep;
$("#sign-in").onclick = () => openStep({ step: "signin" });
$("#sign-out").onclick = signOut;
$("#language").onclick = switchLanguage;
client.subscribe(heed);

await askWhoIsThere();
addEventListener("popstate", () => route());
const onReturn = oneAtATime(() => document.hidden || catchUp());
document.addEventListener("visibilitychange", onReturn);
addEventListener("focus", onReturn);
// A link to a search asks for it. Back, Forward and a reload do not.
const isByLink = performance.getEntriesByType("navigation")[0]?.type === "navigate";
await route({ movesFocus: false, maySpend: isByLink });
