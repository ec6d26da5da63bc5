"""botocore, which knows every source of credentials and every setting."""

import json
import os
import threading
from functools import cache
from typing import Any

import botocore.session
from botocore import exceptions
from botocore.config import Config

from tierline.errors import SettingsError
from tierline.runtime.aws.connections import CONNECT_SHARE
from tierline.runtime.aws.replies import CHECKSUM, AwsError, AwsUnavailable, read_reply

_MAX_CONNECTIONS = 64
_session = cache(botocore.session.get_session)
_lock = threading.Lock()  # a client is safe to share between threads; making one is not


def client(service: str, timeout: float) -> Any:
    """botocore's own client: boto3's wrappers would only lengthen a cold start."""
    config = Config(
        connect_timeout=timeout * CONNECT_SHARE,
        read_timeout=timeout,
        retries={"mode": "standard", "total_max_attempts": 1},
        parameter_validation=False,
        tcp_keepalive=True,
        max_pool_connections=_MAX_CONNECTIONS,
    )
    try:
        with _lock:
            return _session().create_client(service, config=config)
    except exceptions.NoRegionError:
        raise SettingsError("Set AWS_DEFAULT_REGION to your table's or stack's region.") from None
    except (exceptions.BotoCoreError, ValueError) as error:
        raise SettingsError(f"The AWS settings are wrong: {error}") from None


class SdkClient:
    def __init__(self, service: str, timeout: float) -> None:
        self._client = client(service, timeout)
        events = self._client.meta.events
        events.register("before-parameter-build", _keep_parameters)
        events.register("before-call", _send_as_plain_json)
        events.register("before-parse", _read_as_plain_json)
        self._process = os.getpid()
        self.region: str = self._client.meta.region_name

    def call(self, operation: str, parameters: dict[str, Any]) -> dict[str, Any]:
        if self._process != os.getpid():
            self._client.close()  # only its connections, which a fork left shared with the parent
            self._process = os.getpid()
        try:
            answer: dict[str, Any] = getattr(self._client, operation)(**parameters)["json"]
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise AwsUnavailable(f"no answer: {error}") from error
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:  # as for credentials
            raise AwsError(f"AWS could not be called: {error}") from error
        return answer


def _keep_parameters(params: dict[str, Any], context: dict[str, Any], **_: object) -> None:
    context["tierline_parameters"] = params


def _send_as_plain_json(params: dict[str, Any], context: dict[str, Any], **_: object) -> None:
    """A binary value is base64 text already, as it was read, and botocore would encode it again."""
    params["body"] = json.dumps(context["tierline_parameters"]).encode()


def _read_as_plain_json(
    response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: object
) -> None:
    """botocore would copy each value by its schema, and check a checksum only to retry."""
    status, checksum = response_dict["status_code"], response_dict["headers"].get(CHECKSUM)
    customized_response_dict["json"] = read_reply(status, response_dict["body"], checksum)
    response_dict["body"] = b"{}"
