"""Your API. A request gets to `handler` only if tierline allowed it."""

import json
import os
from typing import Any

from tierline import Limiter
from tierline.apigw import protect

CORS = {
    "Access-Control-Allow-Origin": os.environ["TIERLINE_ALLOWED_ORIGIN"],
    "Access-Control-Allow-Credentials": "true",
}
PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, HEAD, POST, PUT, PATCH, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, X-API-Key",
    "Access-Control-Max-Age": "600",
}

limiter = Limiter.from_file(os.environ["TIERLINE_POLICY"])


@protect(limiter)
def handler(event: dict[str, Any], _context: object) -> dict[str, Any]:
    request = event["requestContext"]
    if request["http"]["method"] == "OPTIONS":  # it is never counted, so it must do no work
        return {"statusCode": 204, "headers": CORS | PREFLIGHT}
    user = request["tierline"].get("user")  # None without a valid token
    body = {"path": event["rawPath"], "user": user}  # your own work goes here
    headers = CORS | {"Content-Type": "application/json"}
    return {"statusCode": 200, "headers": headers, "body": json.dumps(body)}
