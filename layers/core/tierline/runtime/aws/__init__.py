"""Calls to AWS's JSON services, which neither wait a minute nor repeat a write on their own."""

from contextlib import suppress
from typing import Any, Protocol

from tierline.runtime import settings
from tierline.runtime.aws.endpoints import plain_endpoint
from tierline.runtime.aws.lean import LeanClient
from tierline.runtime.aws.replies import AwsError, AwsUnavailable

__all__ = ["AwsClient", "AwsError", "AwsUnavailable", "connect"]


class AwsClient(Protocol):
    """Safe to share between threads, and to use after a fork."""

    region: str

    def call(self, operation: str, parameters: dict[str, Any]) -> dict[str, Any]:
        """The JSON that answers an operation such as "get_item". Raises AwsError."""


def connect(service: str, timeout: float, table: str = "") -> AwsClient:
    """For "dynamodb", "secretsmanager" or "events". Sends nothing. Raises SettingsError."""
    # botocore takes the endpoint from a table's ARN, which may be another account's.
    needs_botocore = settings.always_uses_botocore() or table.startswith("arn:")
    if not needs_botocore and (endpoint := plain_endpoint(service)):
        with suppress(OSError):  # the CA bundle cannot be read, and botocore's calls will say so
            return LeanClient(endpoint, timeout)
    from tierline.runtime.aws.sdk import SdkClient

    return SdkClient(service, timeout)
