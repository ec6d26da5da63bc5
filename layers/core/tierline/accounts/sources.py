"""Outside plan sources, for owners whose plans already live elsewhere."""

import re
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from tierline.errors import RemoteError
from tierline.identity.callers import ORG, USER, Account, account_named
from tierline.policy.model import PlanSourcePolicy, Policy, SourceKind
from tierline.runtime.secrets import find_secret

TIMEOUT = 0.8  # seconds, so that a source costs a request less than one

_MOST_THREADS = 48
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,37}")


class PlanSource:
    def __init__(self, name: SourceKind, ask: Callable[[str, int], object]) -> None:
        """`ask` takes a user and the time, and may raise anything."""
        self.name = name
        self._ask = ask
        self._threads = threading.Semaphore(_MOST_THREADS)

    def plan_of(self, user: str, now: int) -> str | None:
        """A plan's name, or None for a user without one. Raises RemoteError when it is down."""
        answer = self.answer_for(user, now)
        if answer is None or isinstance(answer, str):
            return answer
        raise RemoteError(f"answered with {type(answer).__name__}, not a plan's name or null")

    def answer_for(self, user: str, now: int) -> object:
        from tierline.runtime.remote import within

        return within(TIMEOUT, lambda: self._ask(user, now), self._threads)


def source_for(policy: PlanSourcePolicy) -> PlanSource | None:
    if policy.kind == "http":
        return PlanSource("http", _Endpoint(policy.url).ask)
    if policy.kind == "dynamodb":
        return PlanSource("dynamodb", _OwnTable(policy).ask)
    return None


class _Endpoint:
    def __init__(self, url: str) -> None:
        self._url = url
        self._secret = find_secret("plan_source")

    def ask(self, user: str, now: int) -> object:
        from tierline.runtime.remote import get_json

        if user in (".", ".."):  # no escaping keeps a server from reading these as a path
            return None
        bearer = self._secret.get(now) if self._secret else None
        url = self._url.replace("{user}", quote(user, safe=""))
        answer = get_json(url, TIMEOUT, bearer and bearer.strip())
        if not isinstance(answer, dict) or "plan" not in answer:
            raise RemoteError('answered without the key "plan"')
        return answer["plan"]


class _OwnTable:
    def __init__(self, policy: PlanSourcePolicy) -> None:
        from tierline.runtime import aws

        self._policy = policy
        self._client = aws.connect("dynamodb", TIMEOUT, policy.table)
        self._key_types = ["S", "N"]  # narrowed down by use, which needs no DescribeTable

    def ask(self, user: str, _now: int) -> object:
        value = self._item(user).get(self._policy.attribute, {"NULL": True})
        return None if "NULL" in value else value.get("S", value)

    def _item(self, user: str) -> dict[str, Any]:
        from tierline.runtime.aws import AwsError

        accepted = []
        for key_type in self._key_types:
            # An id that is no number is in no numeric table, but the call shows that it is one.
            may_be_there = key_type == "S" or _NUMBER.fullmatch(user)
            try:
                item = self._get({key_type: user if may_be_there else "0"})
            except AwsError as error:
                if error.code != "ValidationException":
                    raise
                continue
            if item and may_be_there:
                self._key_types = [key_type]
                return item
            accepted.append(key_type)
        if not accepted:
            raise RemoteError("plan_source.key must name the table's only key, text or a number")
        self._key_types = accepted
        return {}

    def _get(self, key: dict[str, str]) -> dict[str, Any]:
        parameters = {
            "TableName": self._policy.table,
            "Key": {self._policy.key: key},
            "ProjectionExpression": "#plan",
            "ExpressionAttributeNames": {"#plan": self._policy.attribute},
            "ConsistentRead": True,  # a webhook may have just said that it changed
        }
        item: dict[str, Any] = self._client.call("get_item", parameters).get("Item", {})
        return item


def source_id(account: Account, policy: Policy) -> str:
    """What a source is asked for. A user's id has no prefix, unless it could be taken for one."""
    is_ambiguous = policy.organisations and account.id.startswith((ORG, USER))
    return account.name if account.kind == "org" or is_ambiguous else account.id


def accounts_called(name: str, policy: Policy) -> list[Account]:
    """Those whose `source_id` it is. Without organisations, "org:x" can be a user's id too."""
    named, user = account_named(name), Account("user", name)
    if named and policy.organisations:
        return [named]
    return [named, user] if named and named.kind == "org" else [user]
