// What every part of the demo needs: the language, the policy's offer and a few helpers.

import { WORDS } from "./words.js";

export const $ = (selector) => document.querySelector(selector);
export const language = chooseLanguage();
export const words = WORDS[language];
export const policy = await (await fetch("/demo/policy.json")).json();
export const offer = policy.offers[language];

/** The limit page and the account page pass on the language that was chosen there. */
function chooseLanguage() {
  const url = new URL(location.href);
  const asked = url.searchParams.get("lang");
  if (Object.hasOwn(WORDS, asked)) {
    localStorage.language = asked;
    url.searchParams.delete("lang"); // or it would undo a later choice
    history.replaceState(history.state, "", url);
  }
  if (Object.hasOwn(WORDS, localStorage.language)) return localStorage.language;
  return navigator.language.startsWith("pt") ? "pt-BR" : "en";
}

export function switchLanguage() {
  localStorage.language = language === "en" ? "pt-BR" : "en";
  location.reload();
}

export function translate() {
  document.documentElement.lang = language;
  for (const node of document.querySelectorAll("[data-word]")) {
    node.textContent = words[node.dataset.word];
  }
}

/** A handler that ignores events while it runs. Disabling its button would lose the focus. */
export function oneAtATime(action) {
  let isBusy = false;
  return async (event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    try {
      await action(event);
    } finally {
      isBusy = false;
    }
  };
}

/** For a step's form: says what is under way, and offers no "Not now" once that is too late. */
export function submitting(action, progress) {
  return oneAtATime(async ({ target: form }) => {
    const [button, cancel] = form.querySelectorAll("button");
    const showProgress = (isBusy) => {
      button.textContent = isBusy ? progress : words[button.dataset.word];
      button.ariaDisabled = isBusy || null;
      cancel.hidden = isBusy;
    };
    showProgress(true);
    await action().finally(() => showProgress(false));
  });
}

/** The second click of a double click may come after the first has been answered. */
export function ignoreDoubleClicks() {
  const ignore = (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("click", ignore, true);
}
