"""What a request was charged, signed so that a backend can hand it back but not alter it."""

import base64
import hmac
import json
import os

from tierline.counting.stored_keys import RECEIPT_SECRET
from tierline.errors import InputError
from tierline.metering.charged import Charged
from tierline.policy.periods import Period
from tierline.runtime.clock import DAY
from tierline.stores import Store, update_document

RECEIPT_LIFETIME = DAY
_MAX_LENGTH = 200_000  # room for the longest id, escaped


class Receipts:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._secret = b""

    @property
    def is_prepared(self) -> bool:
        return bool(self._secret)

    def prepare(self) -> None:
        """Reads the secret once. The first instance to need it makes it."""
        if not self._secret:
            _, body = update_document(
                self._store, RECEIPT_SECRET, lambda body: body or {"secret": os.urandom(32).hex()}
            )
            self._secret = bytes.fromhex(body["secret"])

    def issue(self, charged: Charged) -> str:
        return self._signed(_encoded(json.dumps(charged, separators=(",", ":")).encode()))

    def open(self, receipt: object, now: int) -> Charged:
        """Raises InputError for one that is not ours, has been altered or is too old."""
        text = receipt if isinstance(receipt, str) and len(receipt) < _MAX_LENGTH else ""
        payload = text.partition(".")[0]
        if text.isascii() and "." in text:
            self.prepare()
        if not (
            self._secret and text.isascii() and hmac.compare_digest(self._signed(payload), text)
        ):
            raise InputError("The receipt is not one that this deployment gave, or it was altered.")
        fields = json.loads(base64.urlsafe_b64decode(payload + "=="))
        charged = Charged(*fields[: len(Charged._fields)])
        if now > charged.at + RECEIPT_LIFETIME:
            raise InputError("The receipt is more than 24 hours old, so the estimate stands.")
        return charged._replace(period=Period(*charged.period))

    def _signed(self, payload: str) -> str:
        signature = hmac.digest(self._secret, payload.encode(), "sha256")
        return f"{payload}.{_encoded(signature[:18])}"


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
