// Which view is shown. The address decides, so that Back, Forward and a reload all work.
// The limit page's and the account page's buttons lead here, with `step`, `plan` or `pack`.

import { askWhoIsThere, call, clearMessages, keepToken, visitor } from "./api.js";
import { showKeys } from "./keys.js";
import { $, ignoreDoubleClicks, offer, oneAtATime, policy } from "./page.js";
import { switchLanguage, translate, words } from "./page.js";
import "./quota.js";
import { forgetResults, resume, searchBox, searchUrl } from "./search.js";

let order; // what the checkout form would buy

const asked = (name) => new URLSearchParams(location.search).get(name);

/** Only the search is taken from the way back. */
function queryToResume() {
  return asked("q") ?? new URLSearchParams(asked("return_to")?.split("?")[1]).get("q") ?? "";
}

function wanted() {
  const [plan, pack] = [asked("plan"), asked("pack")];
  if (Object.hasOwn(offer.packs, pack)) return { item: offer.packs[pack], pack };
  return Object.hasOwn(offer.plans, plan) ? { item: offer.plans[plan], plan } : null;
}

async function route(options) {
  showVisitor();
  const purchase = wanted();
  if ((purchase || asked("step")) && visitor.user === null) return show("signup", $("[name=user]"));
  if (purchase?.pack || policy.upgrades[visitor.plan]?.includes(purchase?.plan)) {
    return showCheckout(purchase);
  }
  await carryOn(purchase ? words.notAnUpgrade : "", options);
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

function showCheckout({ item, plan, pack }) {
  order = plan ? { plan } : { pack, order: crypto.randomUUID() };
  $("#checkout h1").textContent = plan ? words.planTitle : words.packTitle;
  for (const field of ["name", "quota", "price"]) $(`#order-${field}`).textContent = item[field];
  show("checkout", $("#checkout h1"));
}

function showVisitor() {
  const isGuest = visitor.user === null;
  $("#user").textContent = visitor.user;
  $("#sign-in").hidden = !isGuest;
  $("#user").hidden = $("#sign-out").hidden = isGuest;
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
  if (!(await call("/api/checkout", order))) return catchUp();
  await askWhoIsThere();
  await carryOn(words.paid, { maySpend: true });
}

/** Another tab may have signed in, signed out or paid. */
async function catchUp() {
  const before = { ...visitor };
  await askWhoIsThere();
  if (visitor.user !== before.user && !$("#search").hidden) history.replaceState(null, "", "/");
  if (visitor.user === before.user && visitor.plan === before.plan) return;
  clearMessages();
  await route();
}

function packButton([pack, { name, price }]) {
  const button = document.createElement("button");
  button.className = "button plain";
  button.textContent = [words.buy(name), price].filter(Boolean).join(" · ");
  button.onclick = () => openStep({ step: "checkout", pack });
  return button;
}

translate();
ignoreDoubleClicks();
$("#free-plan").textContent = words.freePlan(offer.plans.free.quota);
$("#packs").replaceChildren(...Object.entries(offer.packs).map(packButton));
$("#more").hidden = Boolean(policy.keyHeader) || $("#packs").hasChildNodes();
$("#signup").onsubmit = oneAtATime(signIn);
$("#checkout").onsubmit = oneAtATime(pay);
$("#signup").onreset = $("#checkout").onreset = cancelStep;
$("#sign-in").onclick = () => openStep({ step: "signin" });
$("#sign-out").onclick = signOut;
$("#language").onclick = switchLanguage;

await askWhoIsThere();
addEventListener("popstate", () => route());
document.addEventListener("visibilitychange", () => document.hidden || catchUp());
// A link to a search asks for it. Back, Forward and a reload do not.
const isByLink = performance.getEntriesByType("navigation")[0]?.type === "navigate";
await route({ movesFocus: false, maySpend: isByLink });
