// What the visitor can buy, and paying for it. A purchase is `{plan}` or `{pack}`.

import { call, visitor } from "./api.js";
import { $, offer, policy, words } from "./page.js";

const itemOf = ({ plan, pack }) => (pack ? offer.packs[pack] : offer.plans[plan]);

/** Why paying would do the visitor no good, or "". The server checks this too. */
export function obstacleTo(purchase) {
  const plan = purchase.plan ?? itemOf(purchase).plan;
  if (visitor.blocked) return words.blocked;
  if (!plan) return "";
  if (!offer.plans[plan].forSale) return words.notForSale;
  if (visitor.isFixed) return offer.fixed;
  const addsTime = purchase.pack && plan === visitor.plan && visitor.ends;
  return addsTime || policy.upgrades[visitor.plan].includes(plan) ? "" : words.notAnUpgrade;
}

/** The order is kept with this entry of the history, so that a reload cannot pay for it twice. */
export function prepareOrder(purchase) {
  const { caller } = visitor;
  if (history.state?.order?.caller !== caller) {
    remember({ order: { ...purchase, caller, order: crypto.randomUUID() }, wasSent: false });
  }
  const item = itemOf(purchase);
  $("#checkout h1").textContent = purchase.pack && !item.plan ? words.packTitle : words.planTitle;
  for (const field of ["name", "quota", "price"]) $(`#order-${field}`).textContent = item[field];
  $("#unconfirmed").hidden = !history.state.wasSent;
}

/** Whether the payment was confirmed. */
export async function sendOrder() {
  remember({ wasSent: true });
  const isPaid = Boolean(await call("/api/checkout", history.state.order));
  $("#unconfirmed").hidden = isPaid;
  return isPaid;
}

/** `buy` is called with the pack's name. */
export function showPacks(buy) {
  const packs = Object.keys(offer.packs).filter((pack) => !obstacleTo({ pack }));
  const buttons = packs.map((pack) => {
    const { name, price } = offer.packs[pack];
    const button = document.createElement("button");
    button.className = "button plain";
    button.textContent = [words.buy(name), price].filter(Boolean).join(" · ");
    button.onclick = () => buy(pack);
    return button;
  });
  $("#packs").replaceChildren(...buttons);
}

function remember(changes) {
  history.replaceState({ ...history.state, ...changes }, "");
}
