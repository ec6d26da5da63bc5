"""An id under which work counts once. Its marker is stored in the step that counts the work."""

import os

from tierline.counting.stored_keys import PROOF_KEPT, marker_key
from tierline.metering.tab import Charge
from tierline.runtime.clock import Expiry
from tierline.stores import Document, Save, Store


class Repeated(Exception):
    """The id has been charged already."""

    def __init__(self, first: Charge) -> None:
        self.first = first


class WorkId:
    def __init__(self, store: Store, caller: str, text: str, now: int) -> None:
        self.charge_id = os.urandom(9).hex()
        self._store = store
        self._caller = caller
        self._marker = marker_key("spent", caller, text)
        self._now = now
        self._stored = Document()

    def check(self) -> None:
        """Raises Repeated, or StoreError. A charge that was refunded has freed its id."""
        self._stored = self._store.load(self._marker)
        if self._stored.revision:
            first = Charge.read(self._stored.body["charge"])._replace(caller=self._caller)
            is_recent = self._now < first.at + PROOF_KEPT
            if is_recent and not self._store.load(first.marker).body.get("is_refund"):
                raise Repeated(first)

    def claim(self, charge: Charge) -> Save:
        """Refused if the id has been claimed since `check`. It names nobody."""
        # With no quota to go by, a settlement asks the counter for it.
        body = {"charge": charge._replace(caller="", plan_quota=0)}
        expiry = Expiry.of(charge.at + PROOF_KEPT, self._now)
        return Save.over(self._marker, self._stored, body, expiry)
