"""Holds the top callers of a stored summary against what is on record about them now."""

from functools import partial

from tierline.accounts.address_blocks import blocked_until, load_blocks
from tierline.accounts.arguments import ShortenedAccount
from tierline.accounts.changes import changes_of
from tierline.counting.stored_keys import Shortened
from tierline.identity.callers import ORG, Anonymous
from tierline.limiter import Limiter
from tierline.policy.ranges import Ranges
from tierline.reporting.figures import Summary, TopCaller


def have_changed(limiter: Limiter, summary: Summary) -> bool:
    """Whether an operator or a payment has changed any of them since it was counted."""
    since = min(reading.as_of for reading in summary.readings.values())
    core, tops = limiter.core, (*summary.top_users, *summary.top_addresses)
    records = (core.retries.run(partial(changes_of, core.store, Shortened(t.caller))) for t in tops)
    return any(changes and changes[0].at >= since for changes in records)


def as_they_stand(limiter: Limiter, summary: Summary, now: int) -> Summary:
    """No counter knows that its address is blocked, or that its account's plan has ended."""
    core, policy = limiter.core, limiter.policy
    blocks: Ranges[int] = Ranges([])
    if policy.addresses.blocks:
        blocks = core.retries.run(lambda: load_blocks(core.store))

    def address(top: TopCaller) -> TopCaller:
        ends = blocked_until(blocks, Anonymous(top.caller, top.plan), now)
        return top._replace(blocked=ends is not None)

    def account(top: TopCaller) -> TopCaller:
        who = ShortenedAccount(
            "org" if top.caller.startswith(ORG) else "user", top.caller.partition(":")[2]
        )
        record = core.retries.run(lambda: core.plans.record(who))
        has_moved = core.plans.as_deployed(record, now).current.plan.name != top.plan
        return top._replace(blocked=bool(record.live_block(now)), moved=top.moved or has_moved)

    readings = {
        kind: each._replace(
            top_addresses=tuple(map(address, each.top_addresses)),
            top_users=tuple(map(account, each.top_users)),
        )
        for kind, each in summary.readings.items()
    }
    return summary._replace(readings=readings)
