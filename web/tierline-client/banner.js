import { attempt } from "./attempt.js";
import { STYLE } from "./style.js";
import { endOfQuota, sentencesFor, wordsFor } from "./words.js";

export class Banner {
  #options;
  #parts;
  #state = { quota: null, notice: null };
  #dismissed;
  #timer;

  constructor(options) {
    this.#options = options;
  }

  /** Before there is anything to say: screen readers miss a live region that arrives filled. */
  mount() {
    this.#parts ??= this.#build();
    if (!this.#parts.host.isConnected) document.body?.append(this.#parts.host);
  }

  /** `state.quota` is the quota that the notice is about, and `planEnd` is that of its plan. */
  show(state) {
    this.#state = state;
    if (!state.notice) this.#dismissed = undefined;
    if (!this.#parts) return;
    this.mount();
    const { status, title } = this.#parts;
    const said = title.textContent;
    const text = this.#draw();
    // The countdown is read out once, not every second.
    if (title.textContent !== said) status.textContent = text;
  }

  /** Returns the text that is now shown. */
  #draw() {
    const { banner, title, detail, link, button, dismiss } = this.#parts;
    const { notice } = this.#state;
    clearTimeout(this.#timer);
    banner.hidden = !notice || topicOf(this.#state) === this.#dismissed;
    if (banner.hidden) {
      title.textContent = "";
      return "";
    }

    const { words, language } = wordsFor(this.#options, notice.quota);
    banner.lang = language;
    banner.part = `banner ${notice.kind}`;
    banner.setAttribute("aria-label", words.label);
    dismiss.setAttribute("aria-label", words.dismiss);
    [title.textContent, detail.textContent] = sentencesFor(this.#state, words, language);
    link.textContent = words.plans;
    link.hidden = !notice.url;
    link.href = notice.url ?? "";
    button.textContent = words.signIn;
    button.hidden = notice.kind !== "signIn" || !this.#options.signIn;

    const [end, step] =
      notice.kind === "wait" ? [notice.until, 1000] : [endOfQuota(this.#state), 60_000];
    const untilChange = (end - Date.now()) % step;
    this.#timer = setTimeout(() => this.#draw(), untilChange > 0 ? untilChange : step);
    return `${title.textContent}. ${detail.textContent}`;
  }

  #build() {
    const title = element("p", { part: "title" });
    const detail = element("p", { part: "detail" });
    const link = element("a", { part: "action" });
    const button = element("button", { part: "action" });
    const dismiss = element("button", { part: "dismiss" }, "\u00d7");
    const text = element("div", {}, title, detail);
    const banner = element("section", { hidden: "" }, text, link, button, dismiss);
    const status = element("p", { role: "status" });
    // The app may have moved on since the link was drawn.
    link.onpointerdown = link.onfocus = link.onclick = () => void this.#draw();
    button.onclick = () => this.#options.signIn();
    dismiss.onclick = () => {
      this.#dismissed = topicOf(this.#state);
      this.show(this.#state);
    };
    banner.onkeydown = (event) => void (event.key === "Escape" && dismiss.click());

    const host = element("tierline-banner", {});
    const root = host.attachShadow({ mode: "open" });
    root.append(banner, status);
    attempt(() => {
      const sheet = new CSSStyleSheet(); // unlike <style>, allowed by any Content-Security-Policy
      sheet.replaceSync(STYLE);
      root.adoptedStyleSheets = [sheet];
    });
    return { host, banner, title, detail, link, button, dismiss, status };
  }
}

/** What a dismissal covers: a warning until the count is spent, but only one refusal. */
function topicOf({ quota, notice }) {
  if (notice.kind === "low") return `${quota.remaining ? "low" : "spent"} ${quota.name}`;
  return notice.kind === "signIn" && notice.reason !== "required" ? "signIn" : notice;
}

function element(name, attributes, ...children) {
  const node = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children);
  return node;
}
