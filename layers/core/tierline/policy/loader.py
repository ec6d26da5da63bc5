"""From a file on disk to a checked `Policy`: the one loader for Lambda, ASGI and the CLI."""

import os
import tomllib
from pathlib import Path

from tierline.errors import InputError, PolicyError
from tierline.policy import schema, values
from tierline.policy.model import Policy, Text
from tierline.policy.periods import Calendar
from tierline.policy.plans import read_packs, read_plans, read_quota_labels, read_text
from tierline.policy.routes import Rule
from tierline.policy.section import Section
from tierline.runtime import settings
from tierline.runtime.text import decoded

MAX_BYTES = 1024 * 1024

_MESSAGE = Text({"en": "Request quota exceeded", "pt": "Cota de requisições esgotada"})


def configured_policy() -> Policy:
    return load_policy(settings.required(settings.POLICY, "the policy file's path"))


def load_policy(file: str | os.PathLike[str]) -> Policy:
    try:
        with Path(file).open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise PolicyError(f"{file}: cannot be read ({error.strerror}). Check the path.") from None
    if len(content) > MAX_BYTES:
        raise PolicyError(f"{file}: is over 1 MB, the limit for a policy. Is it the right file?")
    try:
        text = decoded(content)
    except InputError as error:
        raise PolicyError(f"{file}: {error}") from None
    return parse_policy(text, str(file))


def parse_policy(text: str, file: str = "tierline.toml") -> Policy:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        root = Section(tomllib.loads(text), file)
    except (ValueError, RecursionError) as error:
        raise PolicyError(f"{file}: is not valid TOML: {error}. {_toml_hint(text)}") from None

    root.allow(
        *("timezone", "mode", "on_store_error", "message"),
        *("upgrade_url", "signup_url", "signin_url", "checkout_url"),
        *("unit", "notify_at", "refund_on", "organisations", "history"),
        *("plans", "packs", "quotas", "routes", "tokens", "keys", "addresses", "plan_source"),
    )
    plans = read_plans(root.section("plans"))
    tokens = schema.read_tokens(root.section("tokens"))
    unlisted = Rule(
        token_required=tokens.required,
        rejects_bad_tokens=tokens.on_invalid == "reject",
        on_store_error=root.choice("on_store_error", schema.ON_STORE_ERROR),
    )
    signup_url = root.parsed("signup_url", values.link, "/?step=signup")
    usual_signin_url = signup_url if "signup_url" in root else "/?step=signin"
    return Policy(
        calendar=Calendar(root.convert("timezone", root.text("timezone", "UTC"), values.time_zone)),
        mode=root.choice("mode", ("enforce", "shadow")),
        message=read_text(root, "message", _MESSAGE),
        upgrade_url=root.parsed("upgrade_url", values.link, ""),
        signup_url=signup_url,
        signin_url=root.parsed("signin_url", values.link, usual_signin_url),
        checkout_url=root.parsed("checkout_url", values.link, "/?step=checkout"),
        unit=read_text(root, "unit"),
        notify_at=root.numbers("notify_at", 1, 100),
        refund_on=root.each("refund_on", values.refunded_status)
        if "refund_on" in root
        else ("5xx",),
        plans=plans,
        packs=read_packs(root.section("packs"), plans),
        quota_labels=read_quota_labels(root.section("quotas"), plans),
        organisations=schema.read_organisations(root, tokens),
        history_days=schema.read_history_days(root),
        keys=schema.read_keys(root.section("keys")) if "keys" in root else None,
        router=schema.read_routes(root.sections("routes"), unlisted, plans, "keys" in root),
        tokens=tokens,
        addresses=schema.read_addresses(root.section("addresses"), plans),
        plan_source=schema.read_plan_source(root.section("plan_source")),
    )


def _toml_hint(text: str) -> str:
    if any(quote in text for quote in "“”"):
        return 'Replace curly quotes with straight ones (").'
    if "\N{NO-BREAK SPACE}" in text:
        return "Replace no-break spaces with ordinary ones."
    return "Text goes in straight quotes, and a key or table stands once."
