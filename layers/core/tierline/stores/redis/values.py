"""Counters and documents as Redis values, and writes as arguments for write.lua."""

import json
from typing import Any

from tierline.counting.counter import Allowance, Counter
from tierline.counting.history import SPAN, Buckets, History, bucket_width
from tierline.counting.writes import Adjust, Replace, Spend
from tierline.stores.base import FORMAT, Document, Save, Step, check_format

_compact = json.JSONEncoder(separators=(",", ":")).encode
_PLAIN_FIELDS = ("used", "requests", "granted", "plan_until", "carried", "sealed")


def counter_from(value: bytes | None) -> Counter:
    if value is None:
        return Counter()
    stored = _decoded(value)
    buckets = {
        int(window): Buckets(each["bucket"], tuple(each["counts"]))
        for window, each in dict(stored.pop("loads")).items()  # Lua has one kind of empty table
    }
    return Counter(
        **{name: stored.pop(name) for name in _PLAIN_FIELDS},
        plan=stored.pop("plan", None),
        extras=stored.pop("terms", None),
        history=History(tuple(stored.pop("stamps")), buckets, stored.pop("spec", "")),
        write_ids=tuple(stored.pop("tokens")),
        revision=stored.pop("rev"),
        unknown=stored,
    )


def document_from(value: bytes | None) -> Document:
    if value is None:
        return Document()
    stored = _decoded(value)
    return Document(stored.pop("body"), stored.pop("rev"), stored, stored.pop("touched", 0))


def write_argument(write: Step) -> str:
    if isinstance(write, Save):
        _, document, expiry = write
        fields = {**document.unknown, "body": document.body}
        return _replacement(document.revision, expiry.ttl if expiry else None, fields)
    ttl = write.key.expiry.ttl if write.key.expiry else None
    if isinstance(write, Replace):
        return _replacement(write.counter.revision, ttl, _counter_fields(write.counter))
    fields = _spend_fields(write) if isinstance(write, Spend) else _adjust_fields(write)
    return _argument(ttl, id=write.write_id, ids_kept=write.key.write_ids_kept, **fields)


def touch_argument(now: int) -> str:
    return _argument(None, kind="touch", at=now)


def _replacement(revision: int, ttl: int | None, fields: dict[str, Any]) -> str:
    value = _compact({"fmt": FORMAT, "rev": revision, **fields})
    return _argument(ttl, kind="replace", rev=revision, value=value)


def _counter_fields(counter: Counter) -> dict[str, Any]:
    return dict(counter.unknown) | _present(
        **{name: getattr(counter, name) for name in _PLAIN_FIELDS},
        plan=counter.plan,
        terms=counter.extras,
        stamps=counter.history.stamps,
        loads={window: each._asdict() for window, each in counter.history.buckets.items()},
        spec=counter.history.spec or None,
        tokens=counter.write_ids,
    )


def _adjust_fields(adjust: Adjust) -> dict[str, Any]:
    names = ("units", "requests", "grant", "clear_use", "seal", "amends", "within")
    fields = {name: getattr(adjust, name) for name in names}
    if terms := adjust.shows:
        fields |= {"plan": terms.plan, "terms": terms.extras}
    return fields | {
        "kind": "adjust",
        "plan_until": adjust.terms_mark if adjust.drop_terms else None,
    }


def _spend_fields(spend: Spend) -> dict[str, Any]:
    return {
        "kind": "spend",
        "at": spend.at,
        "cost": spend.cost,
        "plan": spend.plan,
        "needs_carry": spend.needs_carry,
        "expects": spend.extras,
        "empties": spend.empties,
        "terms": spend.renewal and spend.renewal.terms.extras,
        "replaces": spend.renewal and spend.renewal.replaces,
        "plan_until": spend.renewal and spend.renewal.terms.until,
        "allowances": {name: _limits(each, spend.at) for name, each in spend.allowances.items()},
        "spec": spend.spec.label or None,
        "stamps": spend.spec.stamps,
        "span": SPAN,
        "buckets": {window: spend.at // bucket_width(window) for window in spend.spec.windows},
    }


def _limits(allowance: Allowance, at: int) -> dict[str, Any]:
    limits = _present(quota=allowance.quota)
    if rate := allowance.sliding:
        limits["requests"] = rate.requests
        limits |= {"cutoff": at - rate.window} if rate.is_exact else {"window": str(rate.window)}
    return limits


def _argument(ttl: int | None, **fields: Any) -> str:
    # As text, because Lua would print a large number in a form that Redis refuses.
    return _compact(_present(fmt=FORMAT, ttl=ttl and str(ttl), **fields))


def _present(**fields: Any) -> dict[str, Any]:
    """JSON's null is true in Lua, so it is left out."""
    return {name: value for name, value in fields.items() if value is not None}


def _decoded(value: bytes) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(value)
    check_format(stored.pop("fmt"))
    return stored
