"""The pages that find and show a caller."""

from typing import Any

from starlette.responses import Response

from tierline.accounts import arguments
from tierline.accounts.address_blocks import range_standing
from tierline.accounts.entitlements import HAND
from tierline.accounts.usage import Usage
from tierline.console import search
from tierline.console.actions import actions
from tierline.console.findings import Evidence, findings
from tierline.console.recent import recent_periods
from tierline.console.visit import Visit
from tierline.counting.stored_keys import COUNTER_RETENTION, Shortened
from tierline.errors import InputError, NotFoundError
from tierline.identity.addresses import UNKNOWN
from tierline.identity.callers import ADDRESS
from tierline.metering.blocked_addresses import READ_EVERY
from tierline.metering.memory import DENIAL_TRUSTED_FOR
from tierline.pages.wording import Wording
from tierline.runtime.clock import DAY, SECOND


def find(visit: Visit) -> Response:
    """It is posted, so that a pasted key is in no URL, and so in no log or history."""
    typed = visit.form.get("q", "")
    try:
        found = search.find(visit.limiter, typed)
        return visit.redirect("/caller", id=found.caller, key=found.key_id)
    except (InputError, NotFoundError) as error:
        kept = "" if search.may_be_secret(typed, visit.limiter.policy) else typed
        status = 404 if isinstance(error, NotFoundError) else 400
        return visit.page("not_found", status, problem=str(error), searched=kept)


def caller(visit: Visit) -> Response:
    limiter, policy, accounts = visit.limiter, visit.limiter.policy, visit.limiter.accounts
    name = search.caller_named(visit.query.get("id", ""), policy)
    is_account = not name.startswith(ADDRESS)
    offered = actions(limiter.core, name, visit.now)
    done = offered.get(visit.query.get("done", ""))
    shared: dict[str, Any] = {"name": name, "actions": offered, "notice": done and done.done}
    shared["is_account"] = is_account
    ranges = accounts.blocked_ranges() if policy.addresses.blocks or not is_account else {}
    if not is_account and name != UNKNOWN:
        network = arguments.address_range(name, policy)
        shared |= {"blocks": range_standing(network, ranges), "has_own_block": name in ranges}
    if done and not is_account:
        lag = max(READ_EVERY, DENIAL_TRUSTED_FOR) // SECOND
        shared["notice"] = f"{done.done} Every instance sees this within {lag} s."
    if arguments.is_range(name, policy):
        return visit.page("range", 200, **shared, changes=accounts.changes(name))

    usage = accounts.usage(name)
    return visit.page(
        "caller",
        200,
        **shared,
        usage=usage,
        is_shortened=isinstance(name, Shortened),
        findings=findings(_evidence(visit, usage, len(ranges))),
        plan_quota=Wording(policy).quota_of(policy.plans[usage.plan]),
        has_plan_by_hand=any(record.source == HAND for record in usage.records),
        recent=limiter.core.retries.run(lambda: recent_periods(limiter, name, visit.now)),
        days_kept=COUNTER_RETENTION // DAY,
        keys=accounts.keys(name) if is_account else [],
    )


def _evidence(visit: Visit, usage: Usage, blocked_ranges: int) -> Evidence:
    own = visit.limiter.core.plans.source_kind
    was_answered = any(record.source == "plan_for" for record in usage.records)
    return Evidence(
        usage,
        visit.limiter.policy,
        visit.now,
        blocked_ranges,
        plan_source=own if own != "builtin" else "plan_for" if was_answered else None,
        can_ask_source=own != "builtin" and not isinstance(usage.caller, Shortened),
        may_miss_plan_for=visit.may_miss_plan_for,
    )


def blocks(visit: Visit) -> Response:
    return visit.page("blocks", blocks=visit.limiter.accounts.blocked_ranges())
