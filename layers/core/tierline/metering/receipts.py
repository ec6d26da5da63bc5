"""What a request was charged, signed so that a backend can hand it back but not alter it."""

import base64
import hmac
import json
import os
from collections.abc import Mapping
from typing import Any

from tierline.counting.stored_keys import CORRECTABLE_FOR, RECEIPT_SECRET
from tierline.errors import InputError
from tierline.metering.backlog import Backlog
from tierline.metering.faults import StoreGuard
from tierline.metering.once import Witness
from tierline.metering.tab import Charge
from tierline.runtime.clock import MINUTE
from tierline.stores import Store, update_document

_MAX_LENGTH = 200_000  # room for the longest id, escaped
_CHECKED_EVERY = 5 * MINUTE
_MOST_SECRETS = 8


class Receipts:
    """The first process to need a secret stores one.

    If the store loses it, each process that has signed with it puts it back, beside any new one.
    """

    def __init__(self, store: Store, guard: StoreGuard, witness: Witness, backlog: Backlog) -> None:
        self._store = store
        self._guard = guard
        self._witness = witness
        self._backlog = backlog
        self._secret = ""  # the one that this process signs with
        self._accepted: list[str] = []
        self._next_check = 0
        self._losses_seen = 0

    def prepare(self, now: int) -> None:
        """Call it before counting a request that is to get a receipt. Raises StoreError."""
        if not self._secret:
            self._guard.run(self._share_secret, now)
            self._next_check = now + _CHECKED_EVERY

    def issue(self, charge: Charge) -> str:
        if charge.at >= self._next_check or self._witness.losses != self._losses_seen:
            self._next_check, self._losses_seen = charge.at + _CHECKED_EVERY, self._witness.losses
            self._backlog.add(self._share_secret, "a check on the receipts' secret")
        return _signed(_encoded(json.dumps(charge, separators=(",", ":")).encode()), self._secret)

    def open(self, receipt: object, now: int) -> Charge:
        """Raises InputError for one that is not ours, has been altered or is too old."""
        text = receipt if isinstance(receipt, str) and len(receipt) < _MAX_LENGTH else ""
        if not (text.isascii() and "." in text and self._is_genuine(text)):
            raise InputError("The receipt is not one that this deployment gave, or it was altered.")
        charge = Charge.read(json.loads(base64.urlsafe_b64decode(text.partition(".")[0] + "==")))
        if now > charge.at + CORRECTABLE_FOR:
            raise InputError("The receipt is more than 24 hours old, so the estimate stands.")
        return charge

    def _is_genuine(self, receipt: str) -> bool:
        def is_signed() -> bool:
            payload = receipt.partition(".")[0]
            return any(hmac.compare_digest(_signed(payload, s), receipt) for s in self._accepted)

        if is_signed():
            return True
        self._accept(self._store.load(RECEIPT_SECRET).body)
        return is_signed()

    def _share_secret(self) -> None:
        def with_ours(body: Mapping[str, Any]) -> Mapping[str, Any]:
            if not body:
                return {"secret": self._secret or os.urandom(32).hex()}
            if not self._secret or self._secret in _secrets_in(body):
                return body
            return {**body, "others": [self._secret, *body.get("others", ())][:_MOST_SECRETS]}

        _, body = update_document(self._store, RECEIPT_SECRET, with_ours)
        self._accept(body)
        self._secret = body["secret"]

    def _accept(self, body: Mapping[str, Any]) -> None:
        self._accepted = list(dict.fromkeys([*_secrets_in(body), *self._accepted]))


def _secrets_in(body: Mapping[str, Any]) -> list[str]:
    return [body["secret"], *body.get("others", ())] if body else []


def _signed(payload: str, secret: str) -> str:
    signature = hmac.digest(bytes.fromhex(secret), payload.encode(), "sha256")
    return f"{payload}.{_encoded(signature[:18])}"


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
