import pytest
from playwright.sync_api import expect

from tests.browser.site import Site
from tests.support.chromium import chromium
from tests.support.loopback import loopback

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
