"""`Spend.apply` and `Adjust.apply`, said in DynamoDB's expressions."""

from functools import lru_cache
from typing import Any

from tierline.counting.counter import Allowance
from tierline.counting.recent import SPAN, bucket_width
from tierline.counting.writes import Adjust, Spend
from tierline.runtime.clock import SECOND
from tierline.stores.base import FORMAT
from tierline.stores.dynamodb.items import NO_STAMP, TRUE, BucketLayout, Value, key_of, number, text

Parameters = dict[str, Any]


class _Update:
    """Collects one UpdateItem. Placeholders are short because an expression may be 4 KB at most."""

    def __init__(self, write: Spend | Adjust) -> None:
        key = self._key = write.key
        self._names: dict[str, str] = {}
        self._values: dict[str, Value] = {}
        self._numbers: dict[int, str] = {}
        our_format = f"fmt={self.number(FORMAT)}"
        self.sets = [our_format]
        if key.expiry:
            self.sets.append(f"expires={self.number(key.expiry.at // SECOND)}")
        self.adds = [f"rev {self.number(1)}"]
        ours = self.value(text(write.write_id))
        self.shift("t", key.write_ids_kept, ours, filler=text(""))
        self.conditions = [_is_no_repeat(key.write_ids_kept, ours)]
        self.conditions.append(_unless_absent("fmt", our_format))
        if write.serial:
            self.conditions.append(_unless_absent("voided", f"voided<{self.number(write.serial)}"))
        if write.drawn:
            self.adds.append(f"drawn {self.number(write.drawn)}")
        if write.pending:
            self.adds.append(f"pending {self.number(write.pending)}")

    def name(self, name: str) -> str:
        return self._names.setdefault(name, f"#{len(self._names)}")

    def value(self, value: Value) -> str:
        placeholder = f":{len(self._values)}"
        self._values[placeholder] = value
        return placeholder

    def number(self, value: int) -> str:
        if value not in self._numbers:
            self._numbers[value] = self.value(number(value))
        return self._numbers[value]

    def shift(self, prefix: str, length: int, newest: str, filler: Value) -> None:
        """A shift register. Right-hand sides see the item as it was before the write."""
        self.sets.append(f"{prefix}0={newest}")
        if length > 1:
            self.sets.append(_shifted(prefix, length, self.value(filler)))

    def parameters(self) -> Parameters:
        parameters = {
            "Key": key_of(self._key.name),
            "UpdateExpression": f"SET {','.join(self.sets)} ADD {','.join(self.adds)}",
            "ConditionExpression": " AND ".join(self.conditions),
            "ExpressionAttributeValues": self._values,
        }
        names = {placeholder: name for name, placeholder in self._names.items()}
        return parameters | {"ExpressionAttributeNames": names} if names else parameters


def spend_parameters(spend: Spend) -> Parameters:
    update = _Update(spend)
    cost = update.number(spend.cost)
    update.adds += [f"used {cost}", f"net {cost}", f"requests {update.number(1)}"]
    update.conditions.append("attribute_not_exists(sealed)")
    if spend.needs_carry:
        update.conditions.append("attribute_exists(carried)")
    if renewal := spend.renewal:
        unchanged = f"plan_until={update.number(renewal.replaces)}"
        update.conditions.append(
            unchanged if renewal.replaces else _unless_absent("plan_until", unchanged)
        )
        update.sets.append(f"plan_until={update.number(renewal.terms.until)}")
        update.sets.append(f"terms={update.value(text(renewal.terms.extras))}")
    if spend.extras is None and (renewal or spend.plan is None):
        update.conditions.append("attribute_not_exists(terms)")
    elif spend.extras is not None and (renewal or spend.plan is None):
        update.conditions.append(f"terms={update.value(text(spend.extras))}")

    if spend.plan is None:
        update.conditions += [f"plan_until>{update.number(spend.at)}", _any_plan(update, spend)]
    else:
        update.sets.append(f"plan_name={update.value(text(spend.plan))}")
        update.conditions += _room(update, spend, spend.allowances[spend.plan])

    if spend.spec.label:
        ours = f"spec={update.value(text(spend.spec.label))}"
        update.sets.append(ours)
        update.conditions.append(ours if spend.spec.windows else _unless_absent("rev", ours))
    if spend.spec.stamps:
        stamp = update.number(spend.stamp - spend.key.origin)
        update.shift("s", spend.spec.stamps, stamp, filler=number(NO_STAMP))
    for window in spend.spec.windows:
        _add_to_buckets(update, spend, window)
    return update.parameters()


def adjust_parameters(adjust: Adjust) -> Parameters:
    update = _Update(adjust)
    changes = {"granted": adjust.grant, "requests": adjust.requests}
    if adjust.clear_use:
        zero = update.number(0)
        net = f"{update.number(-adjust.grant)} - if_not_exists(granted,{zero})"
        update.sets += [f"used={zero}", f"net={net}"]
    else:
        changes |= {"used": adjust.units, "net": adjust.units - adjust.grant}
    update.adds += (f"{name} {update.number(change)}" for name, change in changes.items())
    changes |= {"drawn": adjust.drawn, "pending": adjust.pending}
    lowered = (n for n in ("used", "requests", "drawn", "pending") if changes.get(n, 0) < 0)
    if not adjust.below_zero:
        update.conditions += (f"{name}>={update.number(-changes[name])}" for name in lowered)
    if adjust.facts:
        update.sets.append(f"facts={update.value(text(adjust.facts))}")
    if adjust.units < 0:
        update.conditions.append(_at_most(update, "drawn", -adjust.drawn))
    if adjust.amends:
        update.conditions.append("attribute_exists(rev)")
    if adjust.within is not None:
        fills = adjust.within - adjust.units  # the `net` at which `units` leave nothing
        if adjust.units > 0:
            update.conditions.append(_at_most(update, "net", fills))
        if adjust.drawn > 0:
            is_full = f"net>={update.number(fills)}"
            update.conditions.append(_unless_absent("net", is_full) if fills <= 0 else is_full)
    if adjust.voids:
        update.sets.append(f"voided={update.number(adjust.serial)}")
    if terms := adjust.shows:
        shown = {"plan_name": terms.plan, "terms": terms.extras}
        update.sets += (f"{name}={update.value(text(value))}" for name, value in shown.items())
    if adjust.drop_terms:
        update.sets.append(f"plan_until={update.number(adjust.terms_mark)}")
    if adjust.seal:
        update.sets.append(f"sealed={update.value(TRUE)}")
        update.conditions.append("attribute_not_exists(sealed)")
    return update.parameters()


def touch_parameters(key: str, now: int) -> Parameters:
    return {
        "Key": key_of(key),
        "UpdateExpression": "SET touched=:now",
        "ConditionExpression": "attribute_exists(pk)",
        "ExpressionAttributeValues": {":now": number(now)},
    }


def revision_condition(new_revision: int) -> Parameters:
    if new_revision == 1:
        return {"ConditionExpression": "attribute_not_exists(pk)"}
    values = {":read": number(new_revision - 1)}
    return {"ConditionExpression": "rev=:read", "ExpressionAttributeValues": values}


def _any_plan(update: _Update, spend: Spend) -> str:
    """One branch for each plan, so that the write need not know which the caller has."""
    branches = (
        " AND ".join([f"plan_name={update.value(text(plan))}", *_room(update, spend, allowance)])
        for plan, allowance in spend.allowances.items()
    )
    return f"({' OR '.join(branches)})"


def _room(update: _Update, spend: Spend, allowance: Allowance) -> list[str]:
    conditions = []
    if allowance.quota is not None:
        most = allowance.quota - spend.cost
        may_be_new = spend.plan is not None
        if spend.drawn:
            empties = f"net{'=' if spend.cost else '>='}{update.number(most)}"
            conditions.append(
                _unless_absent("net", empties) if may_be_new and not most else empties
            )
        else:
            conditions.append(_at_most(update, "net", most, may_be_new))
    if (rate := allowance.sliding) and rate.is_exact:
        oldest = f"s{rate.requests - 1}"
        cutoff = update.number(spend.stamp - rate.window - spend.key.origin)
        conditions.append(_unless_absent(oldest, f"{oldest}<={cutoff}"))
    elif rate:
        layout = BucketLayout(rate.window, spend.key.origin)
        full = update.number(rate.requests - 1)
        if _is_late(spend, rate.window):  # the latest bucket is the fullest, wherever it is by now
            conditions += (f"{update.name(layout.count(n))}<{full}" for n in range(SPAN))
        else:
            count, live = _bucket_paths(update, layout, spend.stamp // bucket_width(rate.window))
            conditions.append(_unless_absent(live, f"{count}<{full}"))
    return conditions


def _at_most(update: _Update, name: str, most: int, may_be_absent: bool = True) -> str:
    fits = f"{name}<={update.number(most)}"
    return _unless_absent(name, fits) if may_be_absent and most >= 0 else fits


def _is_late(spend: Spend, window: int) -> bool:
    seen = spend.seen.buckets.get(window)
    return seen is not None and seen.bucket > spend.stamp // bucket_width(window)


def _add_to_buckets(update: _Update, spend: Spend, window: int) -> None:
    """See `BucketLayout` for how one expression both adds and restarts."""
    layout = BucketLayout(window, spend.key.origin)
    bucket = spend.stamp // bucket_width(window)
    now = update.number(bucket)
    if _is_late(spend, window):  # it joins the latest bucket, so it weighs on the whole ring
        update.conditions.append(f"{layout.latest}>{now}")
        update.adds += (f"{update.name(layout.count(n))} {update.number(1)}" for n in range(SPAN))
        return
    update.conditions.append(f"{layout.latest}<={now}")
    update.sets += [
        f"{layout.latest}={now}",
        f"{update.name(layout.live)}={update.value(layout.live_from(bucket))}",
    ]
    for ahead in range(SPAN):
        count, live = _bucket_paths(update, layout, bucket + ahead)
        update.sets.append(f"{count}={count} - if_not_exists({live},{count})")


def _bucket_paths(update: _Update, layout: BucketLayout, bucket: int) -> tuple[str, str]:
    live = f"{update.name(layout.live)}.{update.name(layout.live_key(bucket))}"
    return update.name(layout.count(bucket)), live


@lru_cache(maxsize=256)
def _shifted(prefix: str, length: int, empty: str) -> str:
    moves = (f"{prefix}{n}=if_not_exists({prefix}{n - 1},{empty})" for n in range(1, length))
    return ",".join(moves)


@lru_cache(maxsize=16)
def _is_no_repeat(ids_kept: int, write_id: str) -> str:
    return " AND ".join(f"t{place}<>{write_id}" for place in range(ids_kept))


def _unless_absent(path: str, condition: str) -> str:
    return f"(attribute_not_exists({path}) OR {condition})"
