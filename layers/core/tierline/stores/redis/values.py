"""Counters and documents as Redis values, and writes as arguments for write.lua."""

import json
from typing import Any

from tierline.counting.counter import TOKENS_KEPT, Allowance, Amend, Counter, Spend, Write
from tierline.counting.history import SPAN, History, Load, bucket_width
from tierline.counting.stored_keys import FORMAT
from tierline.stores.base import Document, check_format

_compact = json.JSONEncoder(separators=(",", ":")).encode
_PLAIN_FIELDS = ("used", "requests", "granted", "plan_until", "carried", "sealed")


def counter_from(value: bytes | None) -> Counter:
    if value is None:
        return Counter()
    stored = _decoded(value)
    loads = {
        int(window): Load(load["bucket"], tuple(load["counts"]))
        for window, load in dict(stored["loads"]).items()  # Lua has one kind of empty table
    }
    return Counter(
        **{name: stored[name] for name in _PLAIN_FIELDS},
        plan=stored.get("plan"),
        history=History(tuple(stored["stamps"]), loads),
        tokens=tuple(stored["tokens"]),
        revision=stored["rev"],
    )


def document_from(value: bytes | None) -> Document:
    if value is None:
        return Document()
    stored = _decoded(value)
    return Document(stored["body"], stored["rev"])


def write_argument(write: Write | Amend) -> str:
    if isinstance(write, Spend):
        return _argument("spend", write.slot.expiry.ttl, **_spend_fields(write))
    if isinstance(write, Amend):
        fields = {name: value for name, value in write._asdict().items() if name != "slot"}
        return _argument("amend", write.slot.expiry.ttl, tokens_kept=TOKENS_KEPT, **fields)
    counter = write.counter
    return _swap_argument(counter.revision, write.slot.expiry.ttl, _counter_fields(counter))


def document_argument(document: Document, ttl: int | None) -> str:
    return _swap_argument(document.revision, ttl, {"body": document.body})


def _swap_argument(revision: int, ttl: int | None, fields: dict[str, Any]) -> str:
    value = _compact({"fmt": FORMAT, "rev": revision, **fields})
    return _argument("swap", ttl, rev=revision, value=value)


def _counter_fields(counter: Counter) -> dict[str, Any]:
    return _present(
        **{name: getattr(counter, name) for name in _PLAIN_FIELDS},
        plan=counter.plan,
        stamps=counter.history.stamps,
        loads={window: load._asdict() for window, load in counter.history.loads.items()},
        tokens=counter.tokens,
    )


def _spend_fields(spend: Spend) -> dict[str, Any]:
    return {
        "token": spend.token,
        "tokens_kept": TOKENS_KEPT,
        "at": spend.at,
        "cost": spend.cost,
        "plan": spend.plan,
        "needs_carry": spend.needs_carry,
        "allowances": {name: _limits(each, spend.at) for name, each in spend.allowances.items()},
        "stamps": spend.recall.stamps,
        "span": SPAN,
        "buckets": {window: spend.at // bucket_width(window) for window in spend.recall.windows},
    }


def _limits(allowance: Allowance, at: int) -> dict[str, Any]:
    limits = _present(quota=allowance.quota)
    if rate := allowance.sliding:
        limits["requests"] = rate.requests
        limits |= {"cutoff": at - rate.window} if rate.is_exact else {"window": str(rate.window)}
    return limits


def _argument(kind: str, ttl: int | None, **fields: Any) -> str:
    # As text, because Lua would print a large number in a form that Redis refuses.
    return _compact(_present(kind=kind, fmt=FORMAT, ttl=ttl and str(ttl), **fields))


def _present(**fields: Any) -> dict[str, Any]:
    """JSON's null is true in Lua, so it is left out."""
    return {name: value for name, value in fields.items() if value is not None}


def _decoded(value: bytes) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(value)
    check_format(stored["fmt"])
    return stored
