"""Writes as arguments for write.lua."""

from tierline.counting.counter import Counter
from tierline.counting.recent import SPAN, bucket_width
from tierline.counting.writes import Adjust, Replace, Spend
from tierline.stores.base import FORMAT, Document, Save, Step
from tierline.stores.json_form import Fields, compact, fields_of, present


def write_argument(write: Step) -> Fields:
    expiry = write.expiry if isinstance(write, Save) else write.key.expiry
    if isinstance(write, Spend):
        fields = _spend_fields(write)
    elif isinstance(write, Adjust):
        fields = _adjust_fields(write)
    elif isinstance(write, Replace):
        fields = _replacement(write.counter)
    else:
        fields = _replacement(write.document)
    if expiry:  # as text, because Lua would print a large number in a form that Redis refuses
        fields["ttl"] = str(expiry.ttl)
    return fields


def touch_argument(now: int) -> Fields:
    return {"kind": "touch", "at": now}


def script_argument(writes: list[Fields]) -> str:
    return compact({"fmt": FORMAT, "writes": writes})


def _replacement(value: Counter | Document) -> Fields:
    fields: Fields = {"kind": "replace", "rev": value.revision}
    if value != Counter(revision=value.revision):  # every request's slot is blank, so spare it this
        fields["value"] = compact(fields_of(value))
    return fields


def _adjust_fields(adjust: Adjust) -> Fields:
    return present(
        kind="adjust",
        id=adjust.write_id,
        ids_kept=adjust.key.write_ids_kept,
        units=adjust.units,
        requests=adjust.requests,
        grant=adjust.grant,
        drawn=adjust.drawn,
        pending=adjust.pending,
        serial=adjust.serial,
        clear_use=adjust.clear_use or None,
        seal=adjust.seal,
        amends=adjust.amends or None,
        voids=adjust.voids or None,
        below_zero=adjust.below_zero or None,
        within=adjust.within,
        facts=adjust.facts,
        plan=adjust.shows and adjust.shows.plan,
        terms=adjust.shows and adjust.shows.extras,
        plan_until=adjust.terms_mark if adjust.drop_terms else None,
    )


def _spend_fields(spend: Spend) -> Fields:
    fields = present(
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
