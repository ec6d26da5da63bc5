"""Counters and documents as JSON: the form of Redis, of the SQL stores and of an export."""

import json
from typing import Any

from tierline.counting.counter import Counter
from tierline.counting.recent import Buckets, Recent
from tierline.stores.base import FORMAT, Document, check_format

Fields = dict[str, Any]

compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def counter_from(text: str | bytes | None) -> Counter:
    return Counter() if text is None else _counter(_checked(json.loads(text)))


def document_from(text: str | bytes | None) -> Document:
    return Document() if text is None else _document(_checked(json.loads(text)))


def value_from(fields: Fields) -> Counter | Document:
    return _document(_checked(fields)) if "body" in fields else _counter(_checked(fields))


def fields_of(value: Counter | Document) -> Fields:
    fields = {"fmt": FORMAT, "rev": value.revision, **value.unknown}
    if isinstance(value, Counter):
        return fields | _counter_fields(value)
    return fields | present(body=value.body, touched=value.touched or None)


def present(**fields: Any) -> Fields:
    """JSON's null is true in Lua, so it is left out."""
    return {name: value for name, value in fields.items() if value is not None}


def _checked(stored: Fields) -> Fields:
    check_format(stored.pop("fmt"))
    return stored


def _counter(stored: Fields) -> Counter:
    take = stored.pop
    loads = take("loads") or {}  # Lua has one kind of empty table
    buckets = loads and {int(w): Buckets(b["bucket"], tuple(b["counts"])) for w, b in loads.items()}
    return Counter(
        used=take("used"),
        requests=take("requests"),
        granted=take("granted"),
        plan=take("plan", None),
        terms_until=take("plan_until"),
        extras=take("terms", None),
        recent=Recent(tuple(take("stamps")), buckets, take("spec", "")),
        carried=take("carried"),
        sealed=take("sealed"),
        write_ids=tuple(take("tokens")),
        revision=take("rev"),
        drawn=take("drawn", 0),
        pending=take("pending", 0),
        voided=take("voided", 0),
        facts=take("facts", None),
        unknown=stored,
    )


def _document(stored: Fields) -> Document:
    return Document(stored.pop("body"), stored.pop("rev"), stored, stored.pop("touched", 0))


def _counter_fields(counter: Counter) -> Fields:
    stamps, buckets, spec = counter.recent
    fields = {
        "used": counter.used,
        "requests": counter.requests,
        "granted": counter.granted,
        "plan_until": counter.terms_until,
        "carried": counter.carried,
        "sealed": counter.sealed,
        "stamps": stamps,
        "loads": {window: each._asdict() for window, each in buckets.items()},
        "tokens": counter.write_ids,
    }
    return fields | present(
        plan=counter.plan,
        terms=counter.extras,
        spec=spec or None,
        drawn=counter.drawn or None,
        pending=counter.pending or None,
        voided=counter.voided or None,
        facts=counter.facts,
    )
