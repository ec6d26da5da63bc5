"""The examples in the guides to payments run."""

import ast
import json
import subprocess
import sys
import tomllib
import zipfile
from datetime import date
from pathlib import Path

import httpx
import pytest

import tierline.payments
from tests.support.deliveries import stripe_event
from tests.support.vendors import API_KEY, Asaas, MercadoPago
from tests.test_docs import blocks, commands_in
from tierline import SettingsError
from tierline.payments import providers

GUIDES = "docs/guides/"


@pytest.fixture
def store(memory):
    return memory


def code_in(page):
    names = {}
    for example in blocks(GUIDES + page, "python"):
        exec(example, names)
    return names


def recording(sent, **answer):
    def reply(request):
        sent.extend([json.loads(request.content)] if request.content else [])
        return httpx.Response(200, json=answer)

    return httpx.Client(transport=httpx.MockTransport(reply), base_url="http://127.0.0.1")


@pytest.mark.parametrize("page", ["payments.md", "existing-customers.md"])
def test_the_commands_run(page, run, vendors, clock, policy_file, sqlite_url, monkeypatch):
    file = policy_file(**tomllib.loads(blocks(GUIDES + "payments.md", "toml")[1]))
    monkeypatch.chdir(file.parent)
    Path("customers.csv").write_text(blocks(GUIDES + "existing-customers.md", "csv")[0])
    vendors.subscriptions = [stripe_event(clock(), user=None, customer="cus_Ana")["data"]["object"]]
    whole = [each for each in commands_in(GUIDES + page) if each[2:] or each == ["report"]]
    for words in whole:
        result = run(*words, "--store", sqlite_url)
        assert result.exit_code == 0, result.output
    assert "pro" in run("usage", "user:42", "--store", sqlite_url).stdout


def test_mercado_pagos_checkouts_lead_to_the_plan(vendors, open_shop, clock):
    shop = open_shop(**tomllib.loads(blocks(GUIDES + "mercado-pago.md", "toml")[0]))
    code, vendor, sent = code_in("mercado-pago.md"), MercadoPago(vendors, clock), []
    api = recording(sent, init_point="there")
    assert code["buy_a_month"](shop.limiter, api, "user:a") == "there"
    assert code["subscribe"](shop.limiter, api, "user:b", "b@example.com") == "there"
    vendor.pay("1", sent[0]["external_reference"])
    vendor.objects["preapproval", "s1"] = sent[1]
    vendor.charge("2", "s1", clock(), clock())
    assert [shop.notify(vendor, "payment", id).detail for id in "12"] == ["Accepted."] * 2
    assert (shop.plan("a"), shop.plan("b")) == ("pro", "pro")


def test_asaass_checkout_leads_to_the_plan(vendors, open_shop, clock):
    shop, vendor, sent = open_shop(), Asaas(vendors, clock), []
    api = recording(sent, id="s1", data=[{"invoiceUrl": "there"}])
    subscribe = code_in("asaas.md")["subscribe"]
    assert subscribe(shop.limiter, api, "user:42", "cus_1", date(2030, 1, 15)) == "there"
    vendor.objects["v3", "subscriptions", "s1"] = sent[0] | {"status": "ACTIVE"}
    vendor.charge("1", "s1", clock(), clock())
    assert (shop.notify(vendor, "charge", "1").detail, shop.plan()) == ("Accepted.", "pro")


def install(folder, project, module):
    """The wheel is written here, as a build backend would have to be fetched."""
    name, version = project["name"].replace("-", "_"), project["version"]
    ((group, entries),) = project["entry-points"].items()
    metadata = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "\n".join([f"[{group}]", *map(" = ".join, entries.items())]),
        "RECORD": "",
    }
    with zipfile.ZipFile(wheel := folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", module)
        for file, text in metadata.items():
            archive.writestr(f"{name}-{version}.dist-info/{file}", text)
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--disable-pip-version-check"]
    subprocess.run([*pip, "--target", folder / "site", wheel], check=True, capture_output=True)
    return folder / "site"


def test_the_example_plug_in_sells_a_pack_and_syncs(vendors, open_shop, tmp_path, monkeypatch):
    page = GUIDES + "writing-a-provider.md"
    project = tomllib.loads(blocks(page, "ini")[0])["project"]
    monkeypatch.syspath_prepend(install(tmp_path, project, blocks(page, "python")[0]))
    for kind, value in {"SECRET": "right", "API_KEY": API_KEY, "URL": vendors.url}.items():
        monkeypatch.setenv(f"TIERLINE_ACME_{kind}", value)
    shop = open_shop(packs={"small": {"units": 100}})
    del sys.modules["tierline_acme"]
    payment = {"id": 7, "paid": 10, "reference": shop.accounts.reference("user:42", "small")}
    vendors.objects["payments", "7"] = payment
    tokens = ("wrong", "right", "right")
    sent = [shop.post("acme", {"Acme-Token": each}, "", {"id": "7"}).status for each in tokens]
    assert (sent, shop.usage().credits) == ([400, 200, 200], 100)
    payment["refunded"] = 2.5
    assert (shop.sync("acme").changed, shop.usage().credits) == (1, 75)


@pytest.mark.parametrize(
    ("module", "named"),
    [("from tierline.clock import DAY", "tierline.payments"), ("", "is_signed")],
)
def test_a_provider_that_cannot_work_says_why(open_shop, tmp_path, monkeypatch, module, named):
    (tmp_path / "broken.py").write_text(module)
    monkeypatch.setattr(providers, "__path__", [*providers.__path__, str(tmp_path)])
    assert not open_shop().receiver.knows("broken")
    monkeypatch.setenv("TIERLINE_BROKEN_SECRET", "right")
    with pytest.raises(SettingsError, match=named):
        open_shop()
    sys.modules.pop(f"{providers.__name__}.broken", None)


def test_the_built_in_providers_use_only_what_is_exported():
    trees = (ast.parse(file.read_text()) for file in Path(providers.__path__[0]).rglob("*.py"))
    imports = [n for tree in trees for n in ast.walk(tree) if isinstance(n, ast.ImportFrom)]
    ours = [each for each in imports if each.module.startswith("tierline")]
    outer = [each for each in ours if not each.module.startswith(providers.__name__)]
    assert {each.module for each in outer} == {"tierline.payments"}
    assert {name.name for each in outer for name in each.names} <= set(tierline.payments.__all__)
