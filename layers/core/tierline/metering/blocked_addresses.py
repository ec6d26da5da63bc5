"""An instance's copy of the blocks on addresses."""

from tierline.accounts.address_blocks import blocked_until, load_blocks
from tierline.errors import RemoteError, StoreError
from tierline.identity.callers import Anonymous
from tierline.metering.faults import StoreGuard
from tierline.policy.ranges import Ranges
from tierline.runtime.clock import SECOND
from tierline.runtime.refreshing import Refreshing
from tierline.stores import Store

READ_EVERY = 30 * SECOND


class BlockedAddresses:
    """While the store is down, the blocks that were last read hold."""

    def __init__(self, store: Store, guard: StoreGuard) -> None:
        def fetch() -> Ranges[int]:
            try:
                return guard.insist(lambda: load_blocks(store))
            except StoreError as error:
                raise RemoteError(str(error)) from error

        self._blocks = Refreshing("The blocks on addresses", fetch, READ_EVERY)

    def until(self, address: Anonymous, now: int) -> int | None:
        blocks = self._blocks.get(now)
        return blocked_until(blocks, address, now) if blocks else None
