"""`Spend.apply` and `Amend.apply`, said in DynamoDB's expressions."""

from typing import Any

from tierline.counting.counter import TOKENS_KEPT, Allowance, Amend, Slot, Spend
from tierline.counting.history import SPAN, bucket_width
from tierline.counting.stored_keys import FORMAT
from tierline.runtime.clock import SECOND
from tierline.stores.dynamodb.items import NO_STAMP, TRUE, LoadLayout, Value, key_of, number, text

Parameters = dict[str, Any]


class _Update:
    """Collects one UpdateItem. Placeholders are short because an expression may be 4 KB at most."""

    def __init__(self, slot: Slot, token: str) -> None:
        self._slot = slot
        self._names: dict[str, str] = {}
        self._values: dict[str, Value] = {}
        self._numbers: dict[int, str] = {}
        our_format = f"fmt={self.number(FORMAT)}"
        self.sets = [our_format, f"expires={self.number(slot.expiry.at // SECOND)}"]
        self.adds = [f"rev {self.number(1)}"]
        ours = self.value(text(token))
        self.shift("t", TOKENS_KEPT, ours, filler=text(""))
        self.conditions = [f"t{place}<>{ours}" for place in range(TOKENS_KEPT)]
        self.conditions.append(_unless_absent("fmt", our_format))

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
            empty = self.value(filler)
            self.sets += (
                f"{prefix}{place}=if_not_exists({prefix}{place - 1},{empty})"
                for place in range(1, length)
            )

    def parameters(self) -> Parameters:
        parameters = {
            "Key": key_of(self._slot.key),
            "UpdateExpression": f"SET {','.join(self.sets)} ADD {','.join(self.adds)}",
            "ConditionExpression": " AND ".join(self.conditions),
            "ExpressionAttributeValues": self._values,
        }
        names = {placeholder: name for name, placeholder in self._names.items()}
        return parameters | {"ExpressionAttributeNames": names} if names else parameters


def spend_parameters(spend: Spend) -> Parameters:
    update = _Update(spend.slot, spend.token)
    cost = update.number(spend.cost)
    update.adds += [f"used {cost}", f"net {cost}", f"requests {update.number(1)}"]
    update.conditions.append("attribute_not_exists(sealed)")
    if spend.needs_carry:
        update.conditions.append("attribute_exists(carried)")

    if spend.plan is None:
        update.conditions += [f"plan_until>{update.number(spend.at)}", _any_plan(update, spend)]
    else:
        update.sets.append(f"plan_name={update.value(text(spend.plan))}")
        update.conditions += _room(update, spend, spend.allowances[spend.plan])

    if spend.recall.stamps:
        stamp = update.number(spend.at - spend.slot.origin)
        update.shift("s", spend.recall.stamps, stamp, filler=number(NO_STAMP))
    for window in spend.recall.windows:
        _add_to_load(update, spend, window)
    return update.parameters()


def amend_parameters(amendment: Amend) -> Parameters:
    update = _Update(amendment.slot, amendment.token)
    grant, refund = amendment.grant, amendment.refund
    update.adds.append(f"granted {update.number(grant)}")
    if amendment.clear_use:
        zero = update.number(0)
        net = f"{update.number(-grant)} - if_not_exists(granted,{zero})"
        update.sets += [f"used={zero}", f"requests={zero}", f"net={net}"]
    else:
        update.adds += [
            f"used {update.number(-refund)}",
            f"requests {update.number(-bool(refund))}",
            f"net {update.number(-refund - grant)}",
        ]
    if refund:
        update.conditions.append(f"used>={update.number(refund)}")
    if amendment.drop_plan:
        update.sets.append(f"plan_until={update.number(0)}")
    if amendment.seal:
        update.sets.append(f"sealed={update.value(TRUE)}")
    return update.parameters()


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
        fits = f"net<={update.number(most)}"
        may_be_new = spend.plan is not None and most >= 0
        conditions.append(_unless_absent("net", fits) if may_be_new else fits)
    if (rate := allowance.sliding) and rate.is_exact:
        oldest = f"s{rate.requests - 1}"
        cutoff = update.number(spend.at - rate.window - spend.slot.origin)
        conditions.append(_unless_absent(oldest, f"{oldest}<={cutoff}"))
    elif rate:
        layout = LoadLayout(rate.window, spend.slot.origin)
        bucket = spend.at // bucket_width(rate.window)
        count, live = _load_paths(update, layout, bucket)
        conditions.append(_unless_absent(live, f"{count}<{update.number(rate.requests - 1)}"))
    return conditions


def _add_to_load(update: _Update, spend: Spend, window: int) -> None:
    """See `LoadLayout` for how one expression both adds and restarts."""
    layout = LoadLayout(window, spend.slot.origin)
    bucket = spend.at // bucket_width(window)
    now = update.number(bucket)
    update.conditions.append(f"{layout.latest}<={now}")
    update.sets += [
        f"{layout.latest}={now}",
        f"{update.name(layout.live)}={update.value(layout.live_from(bucket))}",
    ]
    for ahead in range(SPAN):
        count, live = _load_paths(update, layout, bucket + ahead)
        update.sets.append(f"{count}={count} - if_not_exists({live},{count})")


def _load_paths(update: _Update, layout: LoadLayout, bucket: int) -> tuple[str, str]:
    live = f"{update.name(layout.live)}.{update.name(layout.live_key(bucket))}"
    return update.name(layout.count(bucket)), live


def _unless_absent(path: str, condition: str) -> str:
    return f"(attribute_not_exists({path}) OR {condition})"
