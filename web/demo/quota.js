// An app's own display of the quota, drawn from the client's state.

import { client, WARN_AT } from "./api.js";
import { $, language, offer, words } from "./page.js";

const number = (count) => count.toLocaleString(language);

function showQuota({ quota }) {
  showCard(quota);
  // On a phone the card is below the results, so the count is repeated by the search box.
  const facts = quota ? [$("#count"), $("#credits")].map((each) => each.textContent) : [];
  $("#in-brief").textContent = facts.filter(Boolean).join(" · ");
}

function showCard(quota) {
  const isCounted = Boolean(quota) && quota.limit !== null;
  $("#plan").hidden = !quota;
  $("#plan").textContent = offer.plans[quota?.plan]?.name ?? "";
  $("#credits").textContent = quota?.credits ? words.credits(number(quota.credits)) : "";
  $("progress").hidden = !isCounted;
  if (!isCounted) return $("#count").replaceChildren(quota ? words.unlimited : words.unknown);

  const figure = document.createElement("strong");
  figure.textContent = number(quota.remaining);
  $("#count").replaceChildren(figure, words.left(number(quota.limit)));
  Object.assign($("progress"), { max: quota.limit || 1, value: quota.remaining });
  $("progress").classList.toggle("low", quota.remaining <= WARN_AT);
}

showQuota(client.getState());
client.subscribe(showQuota);
