"""Secrets, from the environment or from Secrets Manager."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any, Protocol

from tierline.errors import RemoteError
from tierline.runtime.clock import MINUTE
from tierline.runtime.refreshing import Refreshing

_MAX_AGE = 5 * MINUTE
_TIMEOUT = 1.0


class Secret(Protocol):
    def get(self, now: int, suits: Callable[[str], bool] = ...) -> str | None:
        """The secret's text, or None while it cannot be read. See `Refreshing.get`."""


class FixedSecret:
    def __init__(self, value: str) -> None:
        self._value = value

    def get(self, now: int, suits: Callable[[str], bool] | None = None) -> str:
        return self._value


def setting_name(name: str) -> str:
    return f"TIERLINE_{name.upper()}_SECRET"


def find_secret(name: str) -> Secret | None:
    """The secret that TIERLINE_<NAME>_SECRET_ARN names, else TIERLINE_<NAME>_SECRET, if set."""
    setting = setting_name(name)
    if arn := os.environ.get(f"{setting}_ARN"):
        return Refreshing(f"{setting}_ARN", lambda: _fetch(arn), _MAX_AGE)
    value = os.environ.get(setting)
    return FixedSecret(value) if value else None


def _fetch(arn: str) -> str:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        value: str = _client().get_secret_value(SecretId=arn).get("SecretString", "")
    except (BotoCoreError, ClientError) as error:
        raise RemoteError(str(error)) from error
    if not value:
        raise RemoteError("the secret has no text. Store it as a plain string")
    return value


@cache
def _client() -> Any:
    from tierline.runtime import aws

    return aws.client("secretsmanager", _TIMEOUT)
