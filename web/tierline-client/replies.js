// What a response says of the quota.

const TOKEN_REQUIRED = "A valid token is required"; // tells tierline's 401 from the app's own
const REASONS = ["quota", "burst", "rate", "blocked", "path"];

export async function readReply(response) {
  const { status, headers } = response;
  const body = status === 429 || status === 401 ? await fieldsOf(response) : {};
  const reason = status === 429 ? oneOf(body.reason, REASONS) : null;
  const tokenError = headers.get("X-Token-Error") || body.token_error;
  const needsToken = status === 401 && body.detail === TOKEN_REQUIRED;
  const waits = status === 429 && [null, "burst", "rate"].includes(reason);
  return {
    quota: reason === "blocked" || reason === "path" ? null : quotaIn(headers),
    reason,
    upgradeUrl: body.upgrade_url,
    wait: waits ? waitIn(headers, reason) : 0,
    signIn: oneOf(tokenError, ["expired", "invalid"]) ?? (needsToken ? "required" : null),
  };
}

async function fieldsOf(response) {
  try {
    return (await response.clone().json()) ?? {};
  } catch {
    return {};
  }
}

function quotaIn(headers) {
  const plan = headers.get("X-RateLimit-Plan");
  if (!plan) return null;
  const figure = (name) => wholeNumber(headers.get(`X-RateLimit-${name}`));
  const [limit, remaining, reset, credits] = ["Limit", "Remaining", "Reset", "Credits"].map(figure);
  return quotaOf(plan, headers.get("X-RateLimit-Resource"), { limit, remaining, reset, credits });
}

/** From the headers' figures or from `usage`. `name` is empty for the main quota. */
export function quotaOf(plan, name, { limit, remaining, reset, credits }) {
  return {
    plan,
    limit,
    remaining,
    reset: limit !== null && reset ? reset * 1000 : null,
    ...(name && { name }),
    ...(credits > 0 && { credits }),
  };
}

/** In milliseconds; 0 for another party's 429 that does not say how long. */
function waitIn(headers, reason) {
  const value = headers.get("Retry-After");
  const seconds = wholeNumber(value);
  const wait = seconds === null ? Date.parse(value) - Date.now() : seconds * 1000;
  if (wait > 0) return wait;
  return reason ? 1000 : 0;
}

const wholeNumber = (text) => (/^\d{1,15}$/.test(text) ? Number(text) : null);
const oneOf = (value, choices) => (choices.includes(value) ? value : null);
