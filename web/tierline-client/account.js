// The customer's own routes: their usage, and their API keys.

export class AccountError extends Error {
  name = "AccountError";

  constructor(status, body) {
    super(body?.detail ?? `The account routes gave no usable answer (status ${status}).`);
    this.status = status;
    this.reason = body?.reason || null;
  }
}

/** `send` is a `fetch`, and `root` the path or URL that the routes are under. */
export function accountRoutes(send, root = "/tierline") {
  async function call(method, path, options, fields) {
    const { caller, ...init } = options ?? {};
    const headers = new Headers(init.headers);
    if (fields) headers.set("Content-Type", "application/json");
    const request = { ...init, method, headers, body: fields && JSON.stringify(fields) };
    const query = caller ? `?${new URLSearchParams({ caller })}` : "";
    const response = await send(`${root.replace(/\/+$/, "")}/${path}${query}`, request);
    if (response.status === 204) return undefined;
    const body = await response.json().catch(() => null); // such as a proxy's error page
    if (!response.ok || !body) throw new AccountError(response.status, body);
    return body;
  }

  return {
    usage: (init) => call("GET", "usage", init),
    keys: async (init) => (await call("GET", "keys", init)).keys,
    createKey: (name, init) => call("POST", "keys", init, name ? { name } : {}),
    revokeKey: (id, init) => call("DELETE", `keys/${encodeURIComponent(id)}`, init),
  };
}
