"""Counters and documents as Redis values, and writes as arguments for write.lua."""

import json
from typing import Any

from tierline.counting.counter import Counter
from tierline.counting.recent import SPAN, Buckets, Recent, bucket_width
from tierline.counting.writes import Adjust, Replace, Spend
from tierline.stores.base import FORMAT, Document, Save, Step, check_format

Fields = dict[str, Any]

_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_OF_AN_ADJUST = (
    *("units", "requests", "grant", "drawn", "pending"),
    *("clear_use", "seal", "amends", "serial", "voids"),
)


def counter_from(value: bytes | None) -> Counter:
    if value is None:
        return Counter()
    stored = _decoded(value)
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
        unknown=stored,
    )


def document_from(value: bytes | None) -> Document:
    if value is None:
        return Document()
    stored = _decoded(value)
    return Document(stored.pop("body"), stored.pop("rev"), stored, stored.pop("touched", 0))


def write_argument(write: Step) -> Fields:
    expiry = write.expiry if isinstance(write, Save) else write.key.expiry
    if isinstance(write, Spend):
        fields = _spend_fields(write)
    elif isinstance(write, Adjust):
        fields = _adjust_fields(write)
    elif isinstance(write, Replace):
        fields = _replacement(write.counter.revision, _counter_fields(write.counter))
    else:
        document = write.document
        fields = _replacement(document.revision, {**document.unknown, "body": document.body})
    if expiry:  # as text, because Lua would print a large number in a form that Redis refuses
        fields["ttl"] = str(expiry.ttl)
    return fields


def touch_argument(now: int) -> Fields:
    return {"kind": "touch", "at": now}


def script_argument(writes: list[Fields]) -> str:
    return _compact({"fmt": FORMAT, "writes": writes})


def _replacement(revision: int, fields: Fields) -> Fields:
    value = _compact({"fmt": FORMAT, "rev": revision, **fields})
    return {"kind": "replace", "rev": revision, "value": value}


def _counter_fields(counter: Counter) -> Fields:
    stamps, buckets, spec = counter.recent
    fields = {
        **counter.unknown,
        "used": counter.used,
        "requests": counter.requests,
        "granted": counter.granted,
        "plan_until": counter.terms_until,
        "carried": counter.carried,
        "sealed": counter.sealed,
        "stamps": stamps,
        "loads": buckets and {window: each._asdict() for window, each in buckets.items()},
        "tokens": counter.write_ids,
    }
    return fields | _present(
        plan=counter.plan,
        terms=counter.extras,
        spec=spec or None,
        drawn=counter.drawn or None,
        pending=counter.pending or None,
        voided=counter.voided or None,
    )


def _adjust_fields(adjust: Adjust) -> Fields:
    return {name: getattr(adjust, name) for name in _OF_AN_ADJUST} | _present(
        kind="adjust",
        id=adjust.write_id,
        ids_kept=adjust.key.write_ids_kept,
        within=adjust.within,
        plan=adjust.shows and adjust.shows.plan,
        terms=adjust.shows and adjust.shows.extras,
        plan_until=adjust.terms_mark if adjust.drop_terms else None,
    )


def _spend_fields(spend: Spend) -> Fields:
    fields = _present(
        kind="spend",
        id=spend.write_id,
        ids_kept=spend.key.write_ids_kept,
        at=spend.at,
        cost=spend.cost,
        drawn=spend.drawn,
        pending=spend.pending,
        serial=spend.serial,
        plan=spend.plan,
        needs_carry=spend.needs_carry,
        expects=spend.extras,
        allowances=spend.allowances,  # each as [quota, [requests, window]], with null for none
    )
    if renewal := spend.renewal:
        terms = renewal.terms
        fields |= {"terms": terms.extras, "plan_until": terms.until, "replaces": renewal.replaces}
    if (spec := spend.spec).label:
        stamp = fields["stamp"] = spend.stamp
        fields |= {"spec": spec.label, "stamps": spec.stamps, "span": SPAN}
        fields["buckets"] = {window: stamp // bucket_width(window) for window in spec.windows}
    return fields


def _present(**fields: Any) -> Fields:
    """JSON's null is true in Lua, so it is left out."""
    return {name: value for name, value in fields.items() if value is not None}


def _decoded(value: bytes) -> Fields:
    stored: Fields = json.loads(value)
    check_format(stored.pop("fmt"))
    return stored
