// tierline's browser client: `fetch`, with the quota shown to the visitor.
// tierline.d.ts describes the interface. Importing this module touches no browser global.

import { accountRoutes } from "./tierline-client/account.js";
import { attempt } from "./tierline-client/attempt.js";
import { Banner } from "./tierline-client/banner.js";
import { tick } from "./tierline-client/count.js";
import { limitPageUrl, mayLeaveFor, watchForActions } from "./tierline-client/leaving.js";
import { readReply } from "./tierline-client/replies.js";
import { isEqual, Standing } from "./tierline-client/standing.js";
import { languageOf } from "./tierline-client/words.js";

export { AccountError } from "./tierline-client/account.js";

const HOUR = 3_600_000;

export function createClient(options = {}) {
  const { warnAt = 5, upgradeUrl, navigate = (url) => location.assign(url) } = options;
  if (!Number.isFinite(warnAt)) throw new TypeError("tierline: warnAt must be a number.");
  const hasPage = typeof document !== "undefined";
  const banner = hasPage && options.banner !== false ? new Banner(options) : null;
  const account = accountRoutes(quotaFetch, options.account);
  const listeners = new Set();
  let standing = new Standing(warnAt, urlFor);
  let state = standing.state;
  let timer;
  if (hasPage) watchForActions();

  async function quotaFetch(input, init) {
    banner?.mount();
    const sent = tick();
    const response = await (options.fetch ?? fetch)(input, init);
    const reply = await readReply(response);
    const url = standing.take(reply, sent);
    publish();
    if (url && mayLeaveFor(url)) attempt(navigate, url);
    return response;
  }

  async function usage(init) {
    const sent = tick();
    const answer = await account.usage(init);
    standing.takeUsage(answer, sent);
    publish();
    return answer;
  }

  function urlFor(quota, link, more) {
    if (!hasPage) return null;
    const planEnd = standing.planEnd(quota);
    const parameters = {
      plan: quota?.plan,
      quota: quota?.name,
      reset: quota?.reset / 1000,
      ends: Number.isFinite(planEnd) && planEnd / 1000,
      lang: languageOf(options),
    };
    return limitPageUrl(link || upgradeUrl, parameters, more);
  }

  function publish() {
    const now = Date.now();
    const due = standing.expire(now);
    clearTimeout(timer);
    // An hour at most: setTimeout overflows before a month is out.
    if (hasPage && due < Infinity) timer = setTimeout(publish, Math.min(due - now, HOUR));

    const next = standing.state;
    const { notice } = next;
    const quota = standing.quotaNamed(notice?.quota);
    attempt(() => banner?.show({ quota, notice, planEnd: standing.planEnd(quota) }));
    if (isEqual(next, state)) return;
    state = next;
    for (const listener of [...listeners]) attempt(listener, state);
  }

  return {
    ...account,
    usage,
    fetch: quotaFetch,
    getState: () => state,
    subscribe(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    forget() {
      standing = new Standing(warnAt, urlFor);
      publish();
    },
  };
}
