import pytest

from tests.support import builders
from tests.support.deliveries import signed
from tierline.limiter import Limiter
from tierline.payments.delivery import Delivery
from tierline.payments.receiver import Receiver
from tierline.request import Headers


class Shop:
    """An authorizer's limiter and a webhook's receiver, over one store."""

    def __init__(self, store, clock, **changes):
        self.clock = clock
        policy = builders.make_policy(**changes)
        self.limiter = Limiter(policy, store, None, clock, builders.NO_WAITING)
        self.receiver = Receiver(Limiter(policy, store, None, clock, builders.NO_WAITING))

    def plan(self, user="42"):
        return self.limiter.decide(builders.request(user=user)).plan

    def usage(self, account="user:42"):
        return self.limiter.accounts.usage(account)

    def post(self, provider, headers, body):
        delivery = Delivery(Headers(headers.items()), body.encode())
        return self.receiver.receive(provider, delivery, self.clock.now)

    def deliver(self, provider, event, secret=None):
        return self.post(provider, *signed(provider, event, self.clock(), secret))


@pytest.fixture
def open_shop(store, clock):
    return lambda **changes: Shop(store, changes.pop("own_clock", clock), **changes)


@pytest.fixture
def shop(open_shop):
    return open_shop(plans={"team": {"quota": "900/day", "stripe_prices": ["price_team"]}})
