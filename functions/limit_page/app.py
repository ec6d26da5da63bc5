"""GET /limite: what a visitor sees at the limit."""

from typing import Any

from tierline.lambdas.events import header_lines
from tierline.pages import limit_page
from tierline.policy import configured_policy
from tierline.request import Headers

policy = configured_policy()


def handler(event: dict[str, Any], _context: object) -> dict[str, Any]:
    languages = Headers(header_lines(event)).all("accept-language")
    page = limit_page(policy, event.get("queryStringParameters"), ",".join(languages))
    return {"statusCode": 200, "headers": page.headers, "body": page.body}
