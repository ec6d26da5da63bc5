// Results that the visitor has paid for, so that no tab and no way back buys them again.

const MOST_KEPT = 20;

const all = () => JSON.parse(localStorage.results ?? "[]");
const allBut = (query) => all().filter((answer) => answer.query !== query);

export const kept = {
  find: (query) => all().find((answer) => answer.query === query) ?? null,
  add(answer) {
    localStorage.results = JSON.stringify([answer, ...allBut(answer.query)].slice(0, MOST_KEPT));
  },
  drop(query) {
    localStorage.results = JSON.stringify(allBut(query));
  },
  clear() {
    delete localStorage.results;
  },
};
