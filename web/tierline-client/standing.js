import { Count, tick } from "./count.js";
import { quotaOf } from "./replies.js";

const MAIN = "";
const UNPAID = ["anon", "free"];

export const isEqual = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** What the replies so far say of one visitor: their quotas, and what they should be told. */
export class Standing {
  #counts = new Map(); // by the quota's name
  #notices = {}; // at most one of each kind
  #since = tick(); // requests sent before this were another user's
  #term = null; // a plan, and when it ends; only `usage` tells of that
  #warnAt;
  #urlFor;

  /** `urlFor(quota, link, parameters)` gives the limit page's address. */
  constructor(warnAt, urlFor) {
    this.#warnAt = warnAt;
    this.#urlFor = urlFor;
  }

  /** Returns the limit page's URL if this reply should lead there. */
  take(reply, sent) {
    const name = reply.quota?.name;
    const count = this.#countOf(name);
    const before = count.quota;
    if (sent < this.#since || count.isOutOfDate(sent)) return null;
    if (reply.quota && !count.take(reply.quota, sent)) return null;

    const notices = this.#notices;
    if (reply.quota) this.#noteQuota(count.quota, before);
    if (reply.reason === "blocked") notices.blocked = { kind: "blocked" };
    if (reply.signIn) notices.signIn = { kind: "signIn", reason: reply.signIn };
    if (reply.wait) {
      const until = Math.max(Date.now() + reply.wait, notices.wait?.until ?? 0);
      notices.wait = { kind: "wait", reason: reply.reason, until };
    }
    // Without their token a paying customer counts as anonymous, and must not be asked to pay.
    if (reply.reason !== "quota" || reply.signIn) return null;
    notices.exhausted = this.#noticeWithLink("exhausted", count.quota, reply.upgradeUrl);
    return notices.exhausted.url;
  }

  /** All quotas at once. The visitor has used none of them, so only the main one can warn. */
  takeUsage(usage, sent) {
    if (sent < this.#since) return;
    const notices = this.#notices;
    const { signIn } = notices;
    for (const [name, figures] of Object.entries(usage.quotas)) {
      this.#countOf(name).take(quotaOf(usage.plan, name, figures), sent);
    }
    const ends = usage.ends ? usage.until * 1000 : Infinity;
    this.#term = ends > Date.now() ? { plan: usage.plan, ends } : null; // or the clock is wrong
    const reason = usage.blocked ? "blocked" : null;
    this.take({ quota: quotaOf(usage.plan, MAIN, usage), reason }, sent);
    // The answer's headers may just have said why the visitor is a guest.
    if (signIn && usage.caller.startsWith("ip:")) notices.signIn = signIn;
  }

  /** Drops what has run out by `now`, and returns when the next thing will. */
  expire(now) {
    const notices = this.#notices;
    if (notices.wait?.until <= now) delete notices.wait;
    const lastsUntil = (count) => Math.min(count.renewsAt, this.planEnd(count.quota) ?? Infinity);
    for (const [name, count] of this.#counts) {
      if (lastsUntil(count) > now) continue;
      count.endPeriod();
      for (const kind of ["low", "exhausted"]) {
        if ((notices[kind]?.quota ?? MAIN) === name) delete notices[kind];
      }
    }
    if (this.#term?.ends <= now) this.#term = null;
    return Math.min(notices.wait?.until ?? Infinity, ...[...this.#counts.values()].map(lastsUntil));
  }

  /** When the plan behind a quota ends: Infinity if it goes on, and null if that is not known. */
  planEnd(quota) {
    if (quota && quota.plan === this.#term?.plan) return this.#term.ends;
    return UNPAID.includes(quota?.plan) ? Infinity : null;
  }

  quotaNamed(name = MAIN) {
    return this.#counts.get(name)?.quota ?? null;
  }

  get state() {
    const { blocked, wait, signIn, exhausted, low } = this.#notices;
    const named = [...this.#counts].filter(([name, count]) => name !== MAIN && count.quota);
    const quotas = Object.fromEntries(named.map(([name, count]) => [name, count.quota]));
    const notice = blocked ?? wait ?? signIn ?? exhausted ?? low ?? null;
    return { quota: this.quotaNamed(), notice, ...(named.length > 0 && { quotas }) };
  }

  #countOf(name = MAIN) {
    if (!this.#counts.has(name)) this.#counts.set(name, new Count());
    return this.#counts.get(name);
  }

  /** The warning and the refusal are about the quota that was heard of last. */
  #noteQuota(quota, before) {
    const notices = this.#notices;
    const { plan, remaining, credits, name } = quota;
    if (!isEqual(quota, before) || notices.exhausted?.quota !== name) delete notices.exhausted;
    if (plan !== "anon" || notices.signIn?.reason !== "required") delete notices.signIn;
    delete notices.blocked;
    delete notices.low;
    if (remaining !== null && remaining <= this.#warnAt && !credits) {
      notices.low = this.#noticeWithLink("low", quota, null, { view: "plans" });
    }
  }

  /** The link is made when it is read, so that its way back is where the visitor is by then. */
  #noticeWithLink(kind, quota, link, parameters) {
    const urlFor = this.#urlFor;
    return {
      kind,
      get url() {
        return urlFor(quota, link, parameters);
      },
      ...(quota?.name && { quota: quota.name }),
    };
  }
}
