"""The environment's settings, other than secrets."""

import os
from contextlib import suppress

from tierline.errors import SettingsError

ALLOWED_ORIGIN = "TIERLINE_ALLOWED_ORIGIN"
AWS_CLIENT = "TIERLINE_AWS_CLIENT"
POLICY = "TIERLINE_POLICY"
STORE = "TIERLINE_STORE"
STORE_TIMEOUT = "TIERLINE_STORE_TIMEOUT"


def store_timeout(default: float) -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get(STORE_TIMEOUT) or default)) <= 60:
            return seconds
    raise SettingsError(f"{STORE_TIMEOUT} must be a number of seconds up to 60, such as 0.5.")


def always_uses_botocore() -> bool:
    if (choice := os.environ.get(AWS_CLIENT, "")) not in ("", "botocore"):
        raise SettingsError(f"{AWS_CLIENT} must be botocore, or not set.")
    return bool(choice)


def is_in_lambda() -> bool:
    return "AWS_LAMBDA_FUNCTION_NAME" in os.environ


def required(name: str, meaning: str) -> str:
    if value := os.environ.get(name):
        return value
    raise SettingsError(f"{name} is not set. Set it to {meaning}.")
