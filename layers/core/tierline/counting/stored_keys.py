"""The names under which things are stored. They are part of the stored format."""

import hashlib
import re

from tierline.counting.counter import CounterKey
from tierline.policy.periods import BILLING, Period, origin_of_label
from tierline.runtime.clock import DAY, HOUR, MINUTE, Expiry

COUNTER_RETENTION = 3 * DAY  # after its period, for the rollup and for support
CORRECTABLE_FOR = DAY  # how long a receipt is good, and how long the backlog keeps trying
PROOF_KEPT = CORRECTABLE_FOR + HOUR  # of a write that must not count twice
NAMED_QUOTAS, CREDITS = "quota:", "credits#"  # how their counters' names start
SLOTS = "slot#"
HISTORY = "history#"
FORGOTTEN = "forgotten#"
COUNTER_PREFIXES = ("quota", "rate#", CREDITS)
ADDRESS_BLOCKS = "blocks#addresses"
RECEIPT_SECRET = "secret#receipts"

_MAX_PART_BYTES = 80
_SHORTENED = re.compile(r".{1,24}~[0-9a-f]{64}", re.DOTALL)
_CREDIT_IDS_KEPT = 32  # more than a quota's, since money must not move twice


def quota_prefix(period: Period | None, quota: str | None = None) -> str:
    """With no period, the prefix of every billing month."""
    kind = NAMED_QUOTAS + quota if quota else "quota"
    return f"{kind}#{period.label}#" if period else f"{kind}#{BILLING}"


def quota_key(period: Period, caller: str, now: int, quota: str | None = None) -> CounterKey:
    name = quota_prefix(period, quota) + stored_name(caller)
    return CounterKey(name, Expiry.of(period.end + COUNTER_RETENTION, now), period.origin)


def rate_key(route: str, window: str, caller: str, needed_until: int, now: int) -> CounterKey:
    route = stored_name(route.replace("%", "%25").replace("#", "%23"))
    expiry = Expiry.of(needed_until + MINUTE, now)
    return CounterKey(f"rate#{route}#{window}#{stored_name(caller)}", expiry)


def credits_key(account: str, quota: str | None) -> CounterKey:
    name = f"{CREDITS}{quota or ''}#{stored_name(account)}"
    return CounterKey(name, expiry=None, write_ids_kept=_CREDIT_IDS_KEPT)


def caller_in(counter_name: str) -> str:
    """As `stored_name` gives it."""
    return counter_name.split("#", 3 if counter_name.startswith("rate#") else 2)[-1]


def parts_of(counter_name: str) -> tuple[str | None, str | None, str]:
    """Of a quota or of credits: the named quota, the period's label, and the caller."""
    kind, middle, caller = counter_name.split("#", 2)
    if counter_name.startswith(CREDITS):
        return middle or None, None, caller
    return kind.partition(":")[2] or None, middle, caller


def origin_of(counter_name: str) -> int:
    """As its `CounterKey` has it."""
    label = parts_of(counter_name)[1] if counter_name.startswith("quota") else None
    return origin_of_label(label) if label else 0


def plan_key(account: str) -> str:
    return f"plan#{stored_name(account)}"


def changes_key(caller: str) -> str:
    return f"changes#{stored_name(caller)}"


def forgotten_key(account: str) -> str:
    return FORGOTTEN + unnamed(account)


def unnamed(account: str) -> str:
    """Stands for an account in a key that must not name it. It keeps `user:` or `org:`."""
    digest = hashlib.sha256(stored_name(account).encode()).hexdigest()
    return f"{account.partition(':')[0]}:{digest[:32]}"


def api_key_key(digest: str) -> str:
    return f"key#{digest}"


def imported_key(digest: str) -> str:
    """Outlasts the key and its account, so that a key which has ended is not imported again."""
    return f"{api_key_key(digest)}#imported"


def payer_key(payer: str) -> str:
    return f"payer#{payer}"


def reference_key(reference: str) -> str:
    return f"reference#{reference}"


def customer_key(customer: str) -> str:
    """Like the two below, it takes the provider's name, a colon and the provider's id."""
    return f"customer#{customer}"


def subscription_key(subscription: str) -> str:
    return f"subscription#{subscription}"


def charge_key(charge: str) -> str:
    return f"charge#{charge}"


def turn_key(provider: str) -> str:
    return f"turn#{provider}"


def slot_key(slot: str, now: int) -> CounterKey:
    return CounterKey(SLOTS + slot, Expiry(now + PROOF_KEPT, PROOF_KEPT))


def marker_key(kind: str, *parts: str) -> str:
    """Says that something has happened once. It is hashed, so that it names nobody."""
    return f"{kind}#{hashlib.sha256(ascii(parts).encode()).hexdigest()}"


def history_key(book: str, day: str, entry: str) -> str:
    """A book is one account's rows. No part holds a `#` but the entry."""
    return f"{HISTORY}{book}#{day}#{entry}"


def history_parts(name: str) -> tuple[str, str, str]:
    _, book, day, entry = name.split("#", 3)
    return book, day, entry


def summary_key(day: str) -> str:
    return f"summary#{day}"


def denials_key(day: str, reason: str) -> str:
    return f"{summary_key(day)}#denied#{reason}"


class Shortened(str):
    """What `stored_name` made of a long name, for an operator who has no more than that.

    No request's id is one, so an id that is spelt like it still gets records of its own.
    """


def stored_name(part: str) -> str:
    """Keeps a counter within one write unit.

    A shortened part is longer than any that is left whole, so the two kinds cannot collide.
    """
    encoded = part.encode()
    if len(encoded) <= _MAX_PART_BYTES or isinstance(part, Shortened):
        return part
    return f"{encoded[:24].decode(errors='ignore')}~{hashlib.sha256(encoded).hexdigest()}"


def is_shortened(name: str) -> bool:
    return len(name.encode()) > _MAX_PART_BYTES and bool(_SHORTENED.fullmatch(name))
