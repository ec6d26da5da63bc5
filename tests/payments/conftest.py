import pytest

from tests.support import builders
from tests.support.deliveries import signed
from tests.support.loopback import loopback
from tests.support.vendors import API_KEY, NOTICE_SECRET, Asaas, MercadoPago, Vendors
from tierline.limiter import Limiter
from tierline.payments.delivery import Delivery
from tierline.payments.receiver import Receiver
from tierline.payments.sync import Sync
from tierline.request import Headers


class Shop:
    """An authorizer's limiter and a webhook's receiver, over one store."""

    def __init__(self, store, clock, **changes):
        self.clock = clock
        policy = builders.make_policy(**changes)
        self.limiter = Limiter(policy, store, None, clock, builders.NO_WAITING)
        self.accounts = self.limiter.accounts
        self.receiver = Receiver(Limiter(policy, store, None, clock, builders.NO_WAITING))

    def plan(self, user="42"):
        return self.limiter.decide(builders.request(user=user)).plan

    def usage(self, account="user:42"):
        return self.limiter.accounts.usage(account)

    def post(self, provider, headers, body, query=None):
        delivery = Delivery(Headers(headers.items()), body.encode(), query or {})
        return self.receiver.receive(provider, delivery, self.clock.now)

    def deliver(self, provider, event, secret=None):
        return self.post(provider, *signed(provider, event, self.clock(), secret))

    def notify(self, vendor, kind, id, **options):
        return self.post(vendor.name, *vendor.notice(kind, id, **options))

    def sync(self, provider, **customers):
        return Sync(self.limiter, provider).run(customers)


@pytest.fixture(scope="session")
def _vendors():
    vendors = Vendors()
    with loopback(vendors) as vendors.url:
        yield vendors


@pytest.fixture
def vendors(_vendors, monkeypatch):
    """Ask for it before a shop, which reads the settings when it opens."""
    _vendors.reset()
    for name, path in (("STRIPE", ""), ("MERCADOPAGO", ""), ("ASAAS", "/v3")):
        monkeypatch.setenv(f"TIERLINE_{name}_URL", _vendors.url + path)
        monkeypatch.setenv(f"TIERLINE_{name}_API_KEY", API_KEY)
    for name in ("MERCADOPAGO", "ASAAS"):
        monkeypatch.setenv(f"TIERLINE_{name}_SECRET", NOTICE_SECRET)
    return _vendors


@pytest.fixture(params=[MercadoPago, Asaas])
def vendor(request, vendors, clock):
    return request.param(vendors, clock)


@pytest.fixture
def open_shop(store, clock):
    return lambda **changes: Shop(store, changes.pop("own_clock", clock), **changes)


@pytest.fixture
def shop(open_shop):
    return open_shop(plans={"team": {"quota": "900/day", "stripe_prices": ["price_team"]}})
