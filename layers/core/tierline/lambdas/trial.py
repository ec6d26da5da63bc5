"""The writes that `tierline smoke` has the webhook's function try, on a made-up account.

No emulator enforces a role, and a real payment should not be the first to find a wrong one.
"""

from collections.abc import Mapping
from typing import Any

from tierline.errors import TierlineError
from tierline.limiter import Limiter
from tierline.policy import Policy, configured_policy, parse_policy
from tierline.runtime.retries import Retries
from tierline.stores import configured_store

PATH, PACK_UNITS, TRUE_COST = "/smoke", 10, 4

_STORE_TIMEOUT = 4.0  # seconds
# The owner's may have no pack, and no route that settles.
_POLICY = f"""
plans = {{ anon = {{ quota = "0/day" }}, free = {{ quota = "1/day" }} }}
packs = {{ smoke = {{ units = {PACK_UNITS} }} }}
routes = [{{ paths = ["{PATH}"], settle = true }}]
"""


def trial_limiter(owners: Policy, store_url: str | None = None) -> Limiter:
    """Its days and its history are the owner's, since all accounts share a note of each day."""
    policy = parse_policy(_POLICY)._replace(
        calendar=owners.calendar, history_days=owners.history_days
    )
    store = configured_store(_STORE_TIMEOUT, store_url)
    return Limiter(policy, store, retries=Retries.outlasting(_STORE_TIMEOUT))


def trial_user(run: str) -> str:
    return f"tierline-smoke-{run}"


def try_writes(asked: Mapping[str, Any]) -> dict[str, str]:
    """It answers with an error, because raising one would ring the function's alarm."""
    try:
        limiter = trial_limiter(configured_policy())
        if "receipt" in asked:
            limiter.settle(asked["receipt"], TRUE_COST)
        else:
            user = trial_user(asked["run"])
            limiter.accounts.add_pack(f"user:{user}", "smoke", user, by="smoke")
    except TierlineError as error:
        return {"error": str(error)}
    return {}
