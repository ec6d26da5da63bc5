import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from tests.browser import demo
from tests.browser.shop import POLICY, Shop
from tests.browser.site import Site
from tests.support import builders
from tests.support.chromium import chromium
from tests.support.loopback import loopback
from tests.support.servers import dev_server
from tierline import Limiter
from tierline.asgi import QuotaMiddleware
from tierline.errors import StoreUnavailable
from tierline_cli.local.http import listen, serving

expect.set_options(timeout=30_000)  # for a busy machine; a passing check does not wait


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def faults():
    """Uncaught errors and breaches of a Content-Security-Policy. Any left over fails the test."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def new_page(browser, faults):
    contexts = []

    def note_breach(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(**settings):
        contexts.append(browser.new_context(**{"locale": "en-US"} | settings))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", note_breach)
        return page

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def site(new_page, clock):
    site = Site(new_page, clock)
    with loopback(site.answer) as site.url:
        yield site


@pytest.fixture
def shop(memory, clock, new_page):
    limiter = Limiter(builders.make_policy(**POLICY), memory, None, clock, builders.NO_WAITING)
    app = QuotaMiddleware(HTMLResponse("<h1>The app</h1>"), limiter, account="/tierline")
    with serving(app, listen()) as url:
        yield Shop(limiter, url, new_page)


@pytest.fixture
def outage(memory, monkeypatch):
    """Starts one, of one of the store's calls. What it returns ends it."""

    def fail(*_):
        raise StoreUnavailable("redis.internal did not answer")

    def start(call="load"):
        monkeypatch.setattr(memory, call, fail)
        return lambda: monkeypatch.delattr(memory, call)

    return start


@pytest.fixture(scope="package")
def dev(tmp_path_factory):
    policy = tmp_path_factory.mktemp("demo") / "tierline.toml"
    policy.write_text(builders.policy_text(**demo.POLICY), encoding="utf-8")
    with dev_server("--policy", policy) as server:
        yield server


@pytest.fixture
def guest(dev, new_page, clock):
    page = new_page()
    page.clock.set_system_time(clock())
    page.goto(dev.url)
    return page


@pytest.fixture
def customer(guest, request):
    """The demo, signed in as a user whom no other test knows."""
    demo.sign_in(guest, request.node.name[-50:])
    return guest
