"""All that is on record about an account's terms, and its stored form. Pure."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tierline.accounts.entitlements import KEPT_AFTER_ENDING, Entitlement
from tierline.counting.stored_keys import stored_name
from tierline.counting.terms import FOREVER
from tierline.identity.callers import key_id_of
from tierline.runtime.clock import Expiry

Json = Mapping[str, Any]

# The stored format gives each source an entry of five fields, the basics. All else travels inside
# one of those fields, in an entry that gives no plan.
_ENVELOPE = "account"
_NAME = "caller"
_BASICS = ("since", "plan", "prices", "until", "order")
_DETAILS = tuple(name for name in Entitlement._fields if name not in _BASICS)


class ApiKey(NamedTuple):
    digest: str
    name: str
    hint: str
    created: int
    created_by: str
    until: int | None = None
    retired: int | None = None  # when a revocation or a rotation ends it

    @property
    def id(self) -> str:
        return key_id_of(self.digest)

    @property
    def ends(self) -> int:
        return min(self.until or FOREVER, self.retired or FOREVER)


class Block(NamedTuple):
    since: int
    until: int  # FOREVER for no end
    reason: str = ""


class AccountRecord(NamedTuple):
    entitlements: Mapping[str, Entitlement] = {}
    block: Block | None = None
    keys: tuple[ApiKey, ...] = ()
    keys_revision: str | None = None  # random, so that forgetting cannot bring an old one back
    credits: Mapping[str, str] = {}  # a revision for each quota that has any; "" is the main one
    payer: str | None = None  # stands for the account in the records of its payments
    former_anchors: tuple[tuple[int, int], ...] = ()  # each with the time when it was replaced

    def live_keys(self, now: int) -> list[ApiKey]:
        return [key for key in self.keys if key.ends > now]

    def live_key(self, key_id: str, now: int) -> ApiKey | None:
        return next((key for key in self.live_keys(now) if key.id == key_id), None)

    def live_block(self, now: int) -> Block | None:
        return self.block if self.block and self.block.until > now else None

    def expiry(self, now: int) -> Expiry | None:
        """A record that only remembers endings goes once no provider can repeat an event."""
        # `forget` finds an account's keys and its payer by this record.
        lasts = self.keys or self.payer or self.credits or self.live_block(now)
        if lasts or any(each.may_count(now) for each in self.entitlements.values()):
            return None
        return Expiry.of(now + KEPT_AFTER_ENDING, now)


def record_from(body: Json) -> AccountRecord:
    more = _envelope_in(body)
    return AccountRecord(
        entitlements={
            source: _entitlement(source, entry, more.get("details", {}).get(source, {}))
            for source, entry in body.items()
            if source != _ENVELOPE and isinstance(entry, dict) and entry.keys() >= set(_BASICS)
        },
        block=Block(**_known(more["block"], Block._fields)) if more.get("block") else None,
        keys=tuple(ApiKey(**_known(key, ApiKey._fields)) for key in more.get("keys", ())),
        former_anchors=tuple(map(tuple, more.get("former_anchors", ()))),
        **_known(more, ("keys_revision", "credits", "payer")),
    )


def name_in(body: Json) -> str | None:
    """The account's whole name, where the record's key has a shortened one."""
    return body.get(_NAME)


def body_of(record: AccountRecord, stored: Json, account: str) -> dict[str, Any]:
    """What has not changed stays as it was stored, with whatever a later release put there."""
    before, more = record_from(stored), dict(_envelope_in(stored))
    ended = {_ENVELOPE, *before.entitlements.keys() - record.entitlements.keys()}
    body = {name: entry for name, entry in stored.items() if name not in ended}
    details = {name: each for name, each in more.get("details", {}).items() if name not in ended}
    for source, entitlement in record.entitlements.items():
        if entitlement != before.entitlements.get(source):
            body[source] = _basics(entitlement)
            details[source] = _details(entitlement)
    stored_keys = {key["digest"]: key for key in more.get("keys", ())}
    more |= record._asdict() | {
        "entitlements": None,
        "details": {source: each for source, each in details.items() if each},
        "block": record.block
        and (more["block"] if record.block == before.block else record.block._asdict()),
        "keys": [stored_keys.get(key.digest, {}) | key._asdict() for key in record.keys],
        "former_anchors": list(map(list, record.former_anchors)),
    }
    if more := {name: value for name, value in more.items() if value}:
        body[_ENVELOPE] = _basics(Entitlement(since=0)) | {"order": [more]}
    return body if stored_name(account) == account else body | {_NAME: account}


def _envelope_in(body: Json) -> Json:
    return body[_ENVELOPE]["order"][0] if _ENVELOPE in body else {}


def _entitlement(source: str, entry: Json, details: Json) -> Entitlement:
    # Release 1.0 may have replaced the entry. A subscription keeps its last seats and anchor.
    if details.get("of") != [entry["since"], *entry["order"]]:
        details = _known(details, ("seats", "anchor")) if ":" in source else {}
    sequences: dict[str, Any] = {"prices": tuple(entry["prices"]), "order": tuple(entry["order"])}
    sequences["spans"] = tuple(map(tuple, details.get("spans", ())))
    return Entitlement(**_known(entry, _BASICS) | _known(details, _DETAILS) | sequences)


def _basics(entitlement: Entitlement) -> dict[str, Any]:
    lists = {"prices": list(entitlement.prices), "order": list(entitlement.order)}
    return _known(entitlement._asdict(), _BASICS) | lists


def _details(entitlement: Entitlement) -> dict[str, Any]:
    values = _known(entitlement._asdict(), _DETAILS).items()
    details = {name: value for name, value in values if value != Entitlement._field_defaults[name]}
    return details and details | {"of": [entitlement.since, *entitlement.order]}


def _known(stored: Json, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: stored[name] for name in names if name in stored}
