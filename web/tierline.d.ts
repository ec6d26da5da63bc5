/** What the `X-RateLimit-*` headers last said. The figures are null on an unlimited plan. */
export interface Quota {
  readonly plan: string;
  readonly limit: number | null;
  readonly remaining: number | null;
  /** When the period ends, in milliseconds since the epoch, as `new Date()` takes it. */
  readonly reset: number | null;
  /** A named quota's name. The main quota has none. */
  readonly name?: string;
  /** The balance of credits, while it is above 0. They pay once `remaining` is used up. */
  readonly credits?: number;
}

/** What the visitor should be told. When several apply, it is the first of these. */
export type Notice =
  /** The owner has blocked the account or the address. No plan would help. */
  | { readonly kind: "blocked" }
  /** A 429 that passes by itself, at `until` (epoch milliseconds). No `reason`: not tierline's. */
  | { readonly kind: "wait"; readonly reason: "burst" | "rate" | null; readonly until: number }
  /** The token was not accepted, or the route needs one. */
  | { readonly kind: "signIn"; readonly reason: "expired" | "invalid" | "required" }
  /** A request was refused for quota. `url` is the limit page, if known; `quota` a named quota. */
  | { readonly kind: "exhausted"; readonly url: string | null; readonly quota?: string }
  /** `warnAt` or fewer are left, and no credits. `url` comes from the option `upgradeUrl`. */
  | { readonly kind: "low"; readonly url: string | null; readonly quota?: string };

export interface State {
  /** The main quota. Null until it is known, after `forget()` and once the period or plan ends. */
  readonly quota: Quota | null;
  /** The named quotas that are known, if any is. */
  readonly quotas?: Readonly<Record<string, Quota>>;
  readonly notice: Notice | null;
}

/** The banner's text. `count` and `when` ("in 42 seconds") come formatted for the language. */
export interface Words {
  label: string;
  low: (count: string) => string;
  last: string;
  none: string;
  exhausted: string;
  renews: (when: string) => string;
  /** For a paid plan that may end first, which only `usage()` can tell. Default: your `renews`. */
  periodEnds?: (when: string) => string;
  planEnds?: (when: string) => string;
  plans: string;
  wait: string;
  retry: (when: string) => string;
  expired: string;
  signedOut: string;
  signInHint: string;
  signIn: string;
  blocked?: string;
  blockedHint?: string;
  dismiss: string;
}

export interface Options {
  /** Warn when this many or fewer are left; -1 for never. Default: 5. */
  warnAt?: number;
  /** The limit page, for the warning's link, and for a 429 that names none. */
  upgradeUrl?: string;
  /** Starts your sign-in. With it, the banner that asks for sign-in has a button. */
  signIn?: () => void;
  /** Takes the visitor to the limit page. Default: `location.assign`. */
  navigate?: (url: string) => void;
  /** False if you draw the notices yourself. Default: true. */
  banner?: boolean;
  /** A language tag. Default: `<html lang>`, else the browser's. */
  language?: string;
  /** The policy's `unit`, in the plural: plain, or by language. Default: requests. */
  unit?: string | Readonly<Record<string, string>>;
  /** What to call each named quota, as the policy's `label` does. Default: its name. */
  quotaLabels?: Readonly<Record<string, string | Readonly<Record<string, string>>>>;
  /** The path or URL of the customer's own routes. Default: `/tierline`. */
  account?: string;
  /** Replaces some or all of the banner's text. */
  words?: Partial<Words>;
  /** The function to wrap. Default: the global `fetch`. */
  fetch?: typeof fetch;
}

/** One quota, as `GET /tierline/usage` gives it. `limit` and `remaining` are null if unlimited. */
export interface QuotaUsage {
  readonly limit: number | null;
  readonly used: number;
  readonly remaining: number | null;
  /** When the period ends, in seconds since the epoch. */
  readonly reset: number;
  /** The part of `limit` that was granted for this period alone. */
  readonly granted: number;
  /** Below 0 for a debt. */
  readonly credits: number;
}

/** The main quota's figures, and the rest of the caller's standing. Times are epoch seconds. */
export interface Usage extends QuotaUsage {
  /** `user:<id>`, `org:<id>`, or `ip:<address>` for a guest. */
  readonly caller: string;
  readonly plan: string;
  readonly since: number | null;
  readonly until: number | null;
  /** The plan stops at `until`, and will not renew. */
  readonly ends: boolean;
  /** The owner gave the plan by hand, so buying another would change nothing. */
  readonly plan_is_fixed: boolean;
  readonly seats: number | null;
  readonly own_limit: number | null;
  readonly quotas: Readonly<Record<string, QuotaUsage>>;
  readonly blocked: boolean;
  readonly blocked_until: number | null;
}

/** A live API key, without its secret. Times are epoch seconds. */
export interface Key {
  readonly id: string;
  readonly name: string;
  /** Enough of the key to recognise it. */
  readonly hint: string;
  readonly created: number;
  readonly until: number | null;
  /** It may lag by a day. */
  readonly last_used: number | null;
}

export interface NewKey {
  readonly id: string;
  readonly name: string;
  /** The secret. It cannot be had again. */
  readonly key: string;
}

export interface AccountInit extends RequestInit {
  /** The `caller` that your page shows. If another tab has changed it, the call gets 409. */
  caller?: string;
}

/** The account routes refused a call. The message is theirs, in English. */
export class AccountError extends Error {
  private constructor();
  /** 401: not signed in. 403: not allowed to. 400: a bad name, or too many keys. 404: no such key. */
  readonly status: number;
  /** A 429's reason, such as `blocked`. */
  readonly reason: string | null;
}

/**
 * The functions need no `this`, so they can be passed around.
 *
 * Those for the account use no quota. They take `init` as `fetch` does, for a token or
 * `credentials`, and reject with an `AccountError` when they are refused.
 */
export interface Client {
  /** Resolves and rejects as `fetch` does, with the body unread. A 429 resolves too. */
  readonly fetch: typeof fetch;
  /** The same object until something changes. */
  readonly getState: () => State;
  /** Calls the listener after each change. Returns a function that stops that. */
  readonly subscribe: (listener: (state: State) => void) => () => void;
  /** Drops the state, and ignores replies still on their way. Call it on sign-in and sign-out. */
  readonly forget: () => void;
  /** The caller's plan, quotas and credits. It brings the state and the banner up to date too. */
  readonly usage: (init?: AccountInit) => Promise<Usage>;
  readonly keys: (init?: AccountInit) => Promise<Key[]>;
  readonly createKey: (name?: string, init?: AccountInit) => Promise<NewKey>;
  readonly revokeKey: (id: string, init?: AccountInit) => Promise<void>;
}

/** Make one for the page. With no DOM, it keeps the state but shows nothing and goes nowhere. */
export function createClient(options?: Options): Client;
