"""Secrets, from the environment or from Secrets Manager."""

import os
from functools import cache
from typing import Any

from tierline.errors import RemoteError, SettingsError
from tierline.runtime.clock import MINUTE
from tierline.runtime.refreshing import Refreshing

_MAX_AGE = 5 * MINUTE
_TIMEOUT = 1.0

Secret = Refreshing[str]


def setting_name(name: str, kind: str = "SECRET") -> str:
    return f"TIERLINE_{name.upper().replace('-', '_')}_{kind}"


def find_secret(name: str) -> Secret | None:
    """The secret that TIERLINE_<NAME>_SECRET_ARN names, else TIERLINE_<NAME>_SECRET, if set."""
    return secret_in(setting_name(name))


def secret_in(setting: str) -> Secret | None:
    if arn := os.environ.get(f"{setting}_ARN"):
        return Refreshing(f"{setting}_ARN", lambda: _fetch(arn), _MAX_AGE)
    value = os.environ.get(setting)
    return Refreshing(setting, lambda: value, _MAX_AGE, may_change=False) if value else None


def _fetch(arn: str) -> str:
    try:
        value: str = _client().call("get_secret_value", {"SecretId": arn}).get("SecretString", "")
    except SettingsError as error:
        raise RemoteError(str(error)) from error
    if not value:
        raise RemoteError("the secret has no text. Store it as a plain string")
    return value


@cache
def _client() -> Any:
    from tierline.runtime import aws

    return aws.connect("secretsmanager", _TIMEOUT)
