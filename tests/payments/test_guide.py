"""The examples in docs/guides/metering.md run."""

import asyncio
import json

import httpx
import pytest
import yaml
from moto.core import DEFAULT_ACCOUNT_ID
from moto.ses.models import ses_backends

from tests.support.builders import bearer, request
from tests.support.servers import ROOT
from tests.test_docs import blocks, text_of
from tierline import Limiter
from tierline.answers import context_of
from tierline.lambdas import settling

GUIDE = "docs/guides/metering.md"


def example(holding, **names):
    (code,) = (each for each in blocks(GUIDE, "python") if holding in each)
    exec(code, names)
    return names


@pytest.fixture(autouse=True)
def _price_list(tmp_path, monkeypatch, frozen):
    (tmp_path / "tierline.toml").write_text(blocks(GUIDE, "toml")[0])
    monkeypatch.chdir(tmp_path)


def test_the_app_settles_a_request():
    transport = httpx.ASGITransport(example("FastAPI()")["app"], client=("203.0.113.7", 1))
    client = httpx.AsyncClient(transport=transport, base_url="http://api")
    chat, export = (
        asyncio.run(client.post(path, headers={"Authorization": bearer("42")}))
        for path in ("/api/chat", "/api/export")
    )
    assert f"`X-RateLimit-Remaining: {chat.headers['X-RateLimit-Remaining']}`" in text_of(GUIDE)
    assert (export.status_code, export.headers["X-RateLimit-Resource"]) == (429, "exports")


def test_the_function_settles_a_failure_at_nothing(monkeypatch):
    limiter = Limiter.from_file("tierline.toml")
    monkeypatch.setattr(settling, "_configured_limiter", lambda: limiter)
    monkeypatch.setenv("ALLOWED_ORIGIN", "*")
    handler = example("ask_the_model", ask_the_model=lambda body: ("Hello!", int(body)))["handler"]

    def call(body):
        context = context_of(limiter.decide(request("/api/chat", user="42")))
        return handler({"requestContext": {"authorizer": context}, "body": body}, None)

    with pytest.raises(ValueError, match="invalid literal"):
        call("fails")
    assert call("120")["headers"]["X-RateLimit-Remaining"] == "1880"


def test_the_recipe_mails_a_notice(aws):
    event = json.loads((ROOT / "events/notice.json").read_text())
    notices = []
    limiter = Limiter.from_file("tierline.toml", on_notice=notices.append)
    limiter.settle(limiter.decide(request("/api/chat", user="42")), 1600)
    assert set(notices[0]) == set(event["detail"])
    rule = yaml.safe_load(blocks(GUIDE, "yaml")[-1])["NoticeMailer"]["Properties"]["Events"]
    assert all(event[key] in each for key, each in rule["Notice"]["Properties"]["Pattern"].items())

    mailer = example("sesv2", address_of={"user:42": "customer@example.com"}.get)
    mailer["ses"].create_email_identity(EmailIdentity="example.com")
    mailer["handler"](event | {"detail": notices[0]}, None)

    sent = ses_backends[DEFAULT_ACCOUNT_ID]["us-east-1"].sent_messages[-1]
    assert sent.destinations == {"ToAddresses": ["customer@example.com"]}
    assert sent.subject == "You have used 80% of your tokens"
