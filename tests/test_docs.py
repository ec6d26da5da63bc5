"""The manual's examples, commands and links are real."""

import re
import shlex
import tomllib

import click
import httpx
import pytest
import time_machine
from fastapi import FastAPI
from fastapi.testclient import TestClient

from tests.support.builders import STANDARD_SECRET, bearer, make_policy
from tests.support.servers import ROOT, dev_server
from tierline import Decision, Limiter
from tierline.accounts.api import Accounts
from tierline.policy import parse_policy
from tierline_cli.main import cli

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    found = re.findall(rf"^( *)```{language}\n(.*?)^ *```", text_of(page), re.M | re.S)
    return [re.sub(rf"(?m)^{indent}", "", body) for indent, body in found]


def commands_in(page):
    """Those in shell blocks and in running text, without the program's name."""
    shell = "\n".join(blocks(page, "(?:sh|console)")).replace("\\\n", " ")
    lines = re.findall(r"(?m)(?:^|^\$ |[|(] ?)tierline ([a-z][^|)\n]*)", shell)
    lines += re.findall(r"`tierline ([a-z][^`]*)`", text_of(page))
    return [shlex.split(line.replace("[", "").replace("]", ""), comments=True) for line in lines]


def links_in(page):
    """Each link within the repository, as its file and its anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page))
    return [((page.parent / target).resolve() if target else page, at) for target, at in found]


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", text_of(page))
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("example", [each for page in PAGES for each in blocks(page, "toml")])
def test_every_policy_example_loads(example):
    assert make_policy(**tomllib.loads(example)).plans


def test_the_shipped_policys_commented_keys_load():
    shipped = text_of("layers/policy/tierline.toml")
    uncommented = re.sub(r"(?m)^# (\w+ = |\[)", r"\1", shipped).replace("…", "id.example.com")
    assert parse_policy(uncommented).plans["pro"].stripe_prices == ("price_123",)


@pytest.mark.parametrize(
    "words", [each for page in PAGES for each in commands_in(page)], ids=" ".join
)
def test_every_command_and_option_exists(words):
    command, context, rest = cli, click.Context(cli), list(words)
    while isinstance(command, click.Group) and rest:
        command = command.get_command(context, rest.pop(0))
    assert command is not None
    known = {name for option in command.get_params(context) for name in option.opts}
    assert {word for word in rest if word.startswith("--")} <= known


@pytest.mark.parametrize("page", ["docs/reference/commands.md", "docs/guides/metering.md"])
def test_the_support_commands_run(page, run, dynamodb_url):
    examples = [words for words in commands_in(page) if re.search("user:|ip:", " ".join(words))]
    assert examples
    for words in examples:
        result = run(*words, "--store", dynamodb_url)
        assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", ["docs/guides/keys-and-teams.md", "docs/guides/operations.md"])
def test_the_guides_commands_run_in_order(page, run, policy_file, redis_url):
    policy_file(**tomllib.loads(blocks("docs/guides/keys-and-teams.md", "toml")[0]))
    examples = [words for words in commands_in(page) if re.search("user:|org|ip:", " ".join(words))]
    printed = {}
    for words in examples:
        result = run(*(printed.get(word, word) for word in words), "--store", redis_url, input="y")
        assert result.exit_code == 0, result.output
        if made := re.search(r"(?m)^Id +(\w+)", result.stdout):
            printed.setdefault("$ID", made[1])
    assert len(examples) > 5


def test_the_python_example_prints_what_it_says(policy_file, monkeypatch, capsys, frozen):
    monkeypatch.chdir(policy_file(keys={"prefix": "acme"}).parent)
    example = blocks("docs/reference/python.md", "python")[0]
    exec(example, {})
    assert example.endswith(f"# {capsys.readouterr().out}")


def test_the_readmes_few_lines_protect_an_app(tmp_path, monkeypatch, frozen):
    (tmp_path / "tierline.toml").write_text(blocks("README.md", "toml")[0])
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TIERLINE_STORE", raising=False)
    app = FastAPI()
    app.get("/api/search")(lambda: "found")
    exec(blocks("README.md", "python")[0], {"app": app})

    client = TestClient(app, client=("203.0.113.7", 1))
    assert [client.get("/api/search").status_code for _ in range(51)] == [200] * 50 + [429]
    assert (tmp_path / "tierline.db").exists()


def test_the_reference_has_every_command_and_every_call():
    listed = {words[0] for words in commands_in("docs/reference/commands.md")}
    assert set(cli.list_commands(None)) <= listed
    names = [
        *vars(Limiter),
        *vars(Accounts),
        *Decision.__annotations__.keys() - {"tab", "is_unasked"},
    ]
    reference = text_of("docs/reference/python.md")
    assert [n for n in names if n[0] != "_" and not re.search(rf"[`.]{n}[`(]", reference)] == []


def test_the_billing_example_changes_a_plan(clock):
    (example,) = (
        each for each in blocks("docs/guides/payments.md", "python") if "announce_plan" in each
    )
    names = {}
    exec(example, names)
    with dev_server() as server, time_machine.travel(clock(), tick=False):
        names["announce_plan"](server.url, STANDARD_SECRET, "42", "pro")
        reply = httpx.get(f"{server.url}/api/search", headers={"Authorization": bearer("42")})
    assert reply.headers["X-RateLimit-Plan"] == "pro"


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in links_in(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors(file), f"{file}#{anchor}"


def test_links_lead_from_the_readme_to_every_page():
    unseen, reached = set(PAGES), [ROOT / "README.md"]
    for page in reached:
        if page in unseen:
            unseen.remove(page)
            reached += [file for file, _ in links_in(page)]
    assert unseen == set()


@each_page
def test_nothing_installs_tierline_by_its_bare_name(page):
    assert not re.search(
        r"""install (-\S+ )*['"]?tierline(\[[\w,]+\])?['"]?(\s(?!@)|$|`)""", text_of(page)
    )
