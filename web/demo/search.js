// The product itself. Only a search that the visitor asks for uses up their quota.

import { call, client, visitor, WARN_AT } from "./api.js";
import { kept } from "./kept.js";
import { $, language, oneAtATime, words } from "./page.js";

const MOST_SKIPPED = 200;

export const searchBox = $("[name=q]");
const underWay = new Set();
let latest = null; // the query whose answer the visitor is waiting for

export const searchUrl = (query) => (query ? `/?${new URLSearchParams({ q: query })}` : "/");
const pathFor = (query) => `/api/search?${new URLSearchParams({ q: query })}`;

async function search() {
  const query = (searchBox.value = searchBox.value.trim());
  if (!searchBox.reportValidity()) return null;
  latest = query;
  history.replaceState(null, "", searchUrl(query));
  if (underWay.has(query)) return null;

  kept.drop(query); // if it is refused, it is still to be made after paying
  underWay.add(query);
  const answer = await call(pathFor(query));
  underWay.delete(query);
  if (answer && query === latest) {
    kept.add(answer);
    showResults(answer);
  }
  return answer;
}

/** Puts a search back as it was. One with no results yet is made only if `maySpend`. */
export async function resume(query, maySpend) {
  const answer = kept.find(query);
  searchBox.value = query;
  showResults(answer);
  if (maySpend && query.trim() && !answer) await search();
}

export function forgetResults() {
  kept.clear();
  latest = null;
}

async function skipAhead() {
  searchBox.value = searchBox.value.trim() || $(".chip").textContent;
  const { caller } = visitor;
  const goesOn = () => caller === visitor.caller && client.getState().quota?.remaining > WARN_AT;
  let answer = await search();
  for (let sent = 1; answer && sent < MOST_SKIPPED && goesOn(); sent++) {
    answer = await call(pathFor(answer.query));
  }
}

function showResults(answer) {
  const results = answer?.results ?? [];
  $("#found").textContent = answer ? words.found(results.length, answer.query) : words.examples;
  $("#examples").hidden = results.length > 0;
  $("#results").hidden = results.length === 0;
  $("#results").replaceChildren(...results.map(companyRow));
  const wayBack = { lang: language, return_to: searchUrl(answer?.query) };
  $("#account").href = `/tierline/account?${new URLSearchParams(wayBack)}`;
}

function companyRow({ name, trade, city, cnpj }) {
  const row = $("#company").content.firstElementChild.cloneNode(true);
  const cells = [name[0], name, `${trade} · ${city}`, cnpj];
  cells.forEach((text, index) => row.children[index].append(text));
  return row;
}

searchBox.placeholder = searchBox.ariaLabel = words.placeholder;
// What was typed but not yet sent waits in the address, so that it comes along to the limit page.
searchBox.onchange = () => history.replaceState(null, "", searchUrl(searchBox.value.trim()));
$("#skip").onclick = oneAtATime(skipAhead);
$("[role=search]").onsubmit = (event) => {
  event.preventDefault();
  search();
};
for (const chip of document.querySelectorAll(".chip")) {
  chip.onclick = () => {
    searchBox.value = chip.textContent;
    searchBox.focus(); // the chips give way to the results
    search();
  };
}
