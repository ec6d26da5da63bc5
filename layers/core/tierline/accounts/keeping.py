"""A lasting change is kept or refused."""

import logging
from typing import Final, Literal

from tierline.errors import StoreForgets
from tierline.stores import Store

LASTING: Final = "lasting"  # a plan, a key, a purchase or a change of credits
URGENT: Final = "urgent"  # it takes something away, which is better done than refused
PASSING: Final = "passing"  # it ends with its period anyway
Keeping = Literal["lasting", "urgent", "passing"]

log = logging.getLogger("tierline")


def check_keeping(store: Store, keeping: Keeping) -> None:
    """Call it before a change, and `store.persist` after. Raises StoreForgets."""
    if keeping == PASSING or not (cause := store.why_it_may_forget()):
        return
    if keeping == LASTING:
        raise StoreForgets(f"Nothing was changed, because it could be lost. {cause}")
    log.warning("The change is being made, but it could be lost. %s", cause)
