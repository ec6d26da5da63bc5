let ticks = 0;

/** Puts the sending of requests and the arrival of replies in one order. */
export const tick = () => ++ticks;

const spendable = ({ remaining, credits = 0 }) => remaining + credits;

/**
 * The latest figures of one quota, whatever order the replies come in.
 *
 * The server may count overlapping requests in any order, so between them the lowest figure wins.
 * A request sent after the figure arrived was counted later, and may raise it: a refund, a grant.
 */
export class Count {
  quota = null;
  renewsAt = Infinity;
  #heardAt = 0; // when `quota` arrived
  #newest = 0; // the latest request that `quota` takes into account
  #since = 0; // requests sent before this know nothing of a refund

  isOutOfDate(sent) {
    return sent < this.#since;
  }

  /** False when the reply is out of date. */
  take(quota, sent) {
    if (this.isOutOfDate(sent)) return false;
    const known = this.quota;
    const overlaps = known && sent < this.#heardAt;
    const isSame = known && ["plan", "limit", "reset"].every((key) => quota[key] === known[key]);
    if (overlaps && !isSame && this.#isBehind(quota, sent)) return false;

    this.#newest = Math.max(this.#newest, sent);
    const rises = isSame && spendable(quota) > spendable(known);
    if (rises && overlaps) return true;
    if (rises) this.#since = this.#heardAt;
    this.quota = quota;
    this.#heardAt = tick();
    // A reset in the past means that the visitor's clock is wrong.
    this.renewsAt = quota.reset > Date.now() ? quota.reset : Infinity;
    return true;
  }

  endPeriod() {
    this.quota = null;
    this.renewsAt = Infinity;
  }

  /** Periods have an order of their own. For plans and grants, the later request is believed. */
  #isBehind({ plan, reset }, sent) {
    const isOtherPeriod = plan === this.quota.plan && reset !== this.quota.reset;
    return isOtherPeriod ? reset < this.quota.reset : sent < this.#newest;
  }
}
