"""/tierline/*: a customer's use, their keys, and a page for both."""

from typing import Any

from tierline.lambdas.account import AccountFunction

account = AccountFunction.from_settings()


def handler(event: dict[str, Any], _context: object) -> dict[str, Any]:
    return account.handle(event)
