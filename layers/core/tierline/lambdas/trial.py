"""The writes that `tierline smoke` has the webhook's function try, on a made-up account.

No emulator enforces a role, and a real payment should not be the first to find a wrong one.
"""

from collections.abc import Mapping
from typing import Any

from tierline.errors import TierlineError
from tierline.limiter import Limiter
from tierline.policy import parse_policy
from tierline.runtime.retries import Retries
from tierline.stores import configured_store

PATH, PACK_UNITS, TRUE_COST = "/smoke", 10, 4

_STORE_TIMEOUT = 4.0  # seconds
# The owner's may have no pack, no route that settles and no history.
_POLICY = f"""
plans = {{ anon = {{ quota = "0/day" }}, free = {{ quota = "1/day" }} }}
packs = {{ smoke = {{ units = {PACK_UNITS} }} }}
routes = [{{ paths = ["{PATH}"], settle = true }}]
history = {{ days = 1 }}
"""


def trial_limiter(store_url: str | None = None) -> Limiter:
    store = configured_store(_STORE_TIMEOUT, store_url)
    return Limiter(parse_policy(_POLICY), store, retries=Retries.outlasting(_STORE_TIMEOUT))


def trial_user(run: str) -> str:
    return f"tierline-smoke-{run}"


def try_writes(asked: Mapping[str, Any]) -> dict[str, str]:
    """It answers with an error, because raising one would ring the function's alarm."""
    try:
        if "receipt" in asked:
            trial_limiter().settle(asked["receipt"], TRUE_COST)
        else:
            user = trial_user(asked["run"])
            trial_limiter().accounts.add_pack(f"user:{user}", "smoke", user, by="smoke")
    except TierlineError as error:
        return {"error": str(error)}
    return {}
