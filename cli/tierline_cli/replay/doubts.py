"""Reasons to think that the figures do not mean what they seem to."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence

from tierline.identity.addresses import UNKNOWN
from tierline.identity.callers import ORG, USER
from tierline.identity.proxies import looks_like_a_proxy
from tierline.policy import FREE, Policy
from tierline_cli.replay.callers import account_name, address_reader
from tierline_cli.replay.logs.entries import Entries
from tierline_cli.replay.logs.reader import Reader
from tierline_cli.replay.traffic import Traffic
from tierline_cli.replay.trials import Trial

_SAMPLE = 1000
_ENOUGH_TO_JUDGE = 100  # requests, before a crowd from a few addresses says anything
_FEW = 3
_CROWD = 20  # addresses, which is more than one person's devices and networks
_USERS_WATCHED = 1000  # the first in the log; one who stands for everybody comes early
_STAND_INS = ("anonymous", "anon", "guest", "unknown", "undefined", "null", "none", "user", "me")

_PROXY_FIX = (
    "If that is a proxy, its visitors share one quota here and the denials are overstated. "
    "Replay the proxy's own log, or log X-Forwarded-For and set addresses.trusted_proxies."
)


class Whereabouts:
    """Where the requests of each user came from."""

    def __init__(self) -> None:
        self.by_user: dict[str, set[tuple[str, str]]] = {}

    def note(self, entries: Entries) -> None:
        users = set(entries.users) - {"", "-"}
        if len(self.by_user) >= _USERS_WATCHED:
            users = self.by_user.keys() & users
        if not users:
            return
        for user, address, forwarded in zip(
            entries.users, entries.addresses, entries.forwarded, strict=True
        ):
            if (origins := self.by_user.get(user)) is None:
                if len(self.by_user) < _USERS_WATCHED and account_name(user):
                    self.by_user[user] = {(address, forwarded)}
            elif len(origins) < 5 * _CROWD:  # with room for those that turn out to be one caller
                origins.add((address, forwarded))


def doubts(
    reader: Reader, users: Whereabouts, traffic: Traffic, policy: Policy, trials: Sequence[Trial]
) -> Iterator[str]:
    for field, key in reader.json.unseen.items():
        yield f"No JSON line has a value at {key}. Check the key in --field {field}={key}."
    if reader.json.lacks_paths:
        yield (
            "Some lines name only a resource such as /{proxy+}, so their routes are unknown and "
            'the denials may be understated. Add "path": "$context.path" to the log\'s format.'
        )
    if reader.address_lists * 10 > len(traffic) and not policy.addresses.trusts_a_proxy:
        yield (
            "The log has lists of forwarded addresses, and the policy trusts no proxy, so the last "
            "of each list is counted. If that is your proxy, set addresses.trusted_proxies."
        )
    else:
        yield from _about_addresses(traffic, policy)
    yield from _about_users(users, policy)
    if not any(rule.is_limited for rule in traffic.rules):
        yield "No request is to a route with a limit. Compare the policy's paths with the log's."
    if any(rule.token_required for rule in traffic.rules) and None not in traffic.plans:
        yield "The log names no user, so every request that needs a token counts as a 401."
    yield from _about_what_no_log_holds(traffic)
    tried = {name for trial in trials for name in trial.changed}
    for name in sorted(tried and tried - {plan or FREE for plan in set(traffic.plans)}):
        yield (
            f"Nobody in the log is on {name}, so trying it changes nothing. "
            f"Users whom a log names count as {FREE}."
        )


def _about_what_no_log_holds(traffic: Traffic) -> Iterator[str]:
    if any(rule.settles for rule in traffic.rules):
        yield "A log holds no true costs, so requests to routes with settle pay the route's cost."
    by_member = any(rate.by == "user" for rule in traffic.rules for rate in rule.rates)
    if by_member and any(name.startswith(ORG) for name in traffic.requests_from):
        yield (
            'An organisation\'s members are one caller here, so rates with by = "user" deny more '
            "than they would."
        )


def _about_users(users: Whereabouts, policy: Policy) -> Iterator[str]:
    caller_at = address_reader(policy.addresses)
    crowds = Counter[str]()
    for logged, origins in users.by_user.items():
        name, addresses = account_name(logged), len({caller_at(*origin) for origin in origins})
        if name.startswith(USER) and addresses >= (
            2 if name.removeprefix(USER).lower() in _STAND_INS else _CROWD
        ):
            crowds[name] = addresses
    for name, addresses in crowds.most_common(1):
        yield (
            f"{name[:80]} comes from {addresses} or more addresses, which share one quota here. If "
            "that name stands for everyone who is not signed in, the figures are wrong. Log no "
            'user for them, or count every request by its address with --field user="".'
        )


def _about_addresses(traffic: Traffic, policy: Policy) -> Iterator[str]:
    rows = random.Random(0).sample(range(len(traffic)), min(_SAMPLE, len(traffic)))
    sample = Counter(traffic.names[row] for row in rows if traffic.plans[row])
    total = sample.total()
    proxies = Counter(
        {name: n for name, n in sample.items() if looks_like_a_proxy(name, policy.addresses)}
    )
    busiest = sample.most_common(_FEW)
    if sample[UNKNOWN] * 10 > total:
        yield (
            f"About {sample[UNKNOWN] / total:.0%} of anonymous requests have no readable address, "
            f"and share {UNKNOWN}. Have the server log addresses, not host names."
        )
    elif proxies.total() * 2 > total:
        yield (
            f"About {proxies.total() / total:.0%} of anonymous requests come from private or proxy "
            f"addresses, such as {proxies.most_common(1)[0][0]}. {_PROXY_FIX}"
        )
    elif total >= _ENOUGH_TO_JUDGE and (share := sum(n for _, n in busiest) / total) >= 0.9:
        names = ", ".join(name for name, _ in busiest)
        yield f"About {share:.0%} of anonymous requests come from {names}. {_PROXY_FIX}"
