"""GET /limite: what a visitor sees at the limit."""

import os
from typing import Any

from tierline.lambdas.events import header_lines
from tierline.pages import limit_page
from tierline.policy import configured_policy
from tierline.request import Headers

policy = configured_policy()
# Relative to the page, so that it holds under a stage's or a custom domain's base path.
account = "tierline" if os.environ.get("ACCOUNT_ROUTES") == "true" else None


def handler(event: dict[str, Any], _context: object) -> dict[str, Any]:
    languages = Headers(header_lines(event)).all("accept-language")
    page = limit_page(
        policy, event.get("queryStringParameters"), ",".join(languages), account=account
    )
    return {"statusCode": 200, "headers": page.headers, "body": page.body}
