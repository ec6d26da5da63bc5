// A Node.js server behind the HTTP integration of http-backend.yaml. The quota is in the request.

import { createServer } from "node:http";

const HEADERS = [
  "X-RateLimit-Limit",
  "X-RateLimit-Remaining",
  "X-RateLimit-Plan",
  "X-RateLimit-Reset",
  "X-RateLimit-Resource",
  "X-RateLimit-Credits",
  "X-Token-Error",
];

const server = createServer((request, response) => {
  for (const name of HEADERS) {
    const value = request.headers[name.toLowerCase()];
    if (value) response.setHeader(name, value);
  }
  response.setHeader("Access-Control-Allow-Origin", process.env.ALLOWED_ORIGIN ?? "*");
  response.setHeader("Access-Control-Allow-Credentials", "true");
  response.setHeader("Access-Control-Expose-Headers", [...HEADERS, "Retry-After"].join(", "));
  response.setHeader("Content-Type", "application/json");
  response.end(JSON.stringify({ caller: request.headers["x-tierline-caller"], url: request.url }));
});

server.listen(Number(process.env.PORT ?? 8000), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${server.address().port}`);
});
