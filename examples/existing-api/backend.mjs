// A Node.js function behind a Lambda proxy integration. The quota is in the authorizer's context.

const HEADERS = {
  limit: "X-RateLimit-Limit",
  remaining: "X-RateLimit-Remaining",
  plan: "X-RateLimit-Plan",
  reset: "X-RateLimit-Reset",
  quota: "X-RateLimit-Resource",
  credits: "X-RateLimit-Credits",
  token_error: "X-Token-Error",
};

export async function handler(event) {
  const context = event.requestContext.authorizer ?? {};
  const headers = {
    "Content-Type": "application/json",
    "Access-Control-Allow-Origin": process.env.ALLOWED_ORIGIN ?? "*",
    "Access-Control-Allow-Credentials": "true",
    "Access-Control-Expose-Headers": [...Object.values(HEADERS), "Retry-After"].join(", "),
  };
  for (const [key, name] of Object.entries(HEADERS)) {
    if (context[key]) headers[name] = context[key]; // values are strings, so "0" is kept
  }
  return { statusCode: 200, headers, body: JSON.stringify({ user: context.user || null }) };
}
