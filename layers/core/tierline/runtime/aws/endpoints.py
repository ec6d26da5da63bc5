"""Where botocore would send a call and as whom, in the cases that are plain enough to tell."""

import os
import re
from typing import NamedTuple


class Service(NamedTuple):
    name: str
    target: str
    json_version: str
    url_setting: str


class AwsEndpoint(NamedTuple):
    service: Service
    url: str
    region: str
    key_id: str
    secret_key: str
    session_token: str

    @property
    def host(self) -> str:
        return self.url.partition("://")[2]


_SERVICES = {
    service.name: service
    for service in (
        Service("dynamodb", "DynamoDB_20120810", "1.0", "AWS_ENDPOINT_URL_DYNAMODB"),
        Service("secretsmanager", "secretsmanager", "1.1", "AWS_ENDPOINT_URL_SECRETS_MANAGER"),
        Service("events", "AWSEvents", "1.1", "AWS_ENDPOINT_URL_EVENTBRIDGE"),
    )
}
_REGION = re.compile(r"(us-gov|cn|us|eu|ap|sa|ca|me|af|il|mx)-[a-z]+-[0-9]+")
_BARE_URL = re.compile(r"https?://[a-z0-9-]+(\.[a-z0-9-]+)*(:[1-9][0-9]{3,4})?")
_CREDENTIALS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")

# Each changes where a call goes or how it is signed, in ways that only botocore knows.
_SDK_SETTINGS = {
    "AWS_ACCOUNT_ID_ENDPOINT_MODE",
    "AWS_AUTH_SCHEME_PREFERENCE",
    "AWS_CREDENTIAL_EXPIRATION",
    "AWS_DATA_PATH",
    "AWS_DEFAULT_PROFILE",
    "AWS_ENDPOINT_DISCOVERY_ENABLED",
    "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
    "AWS_PROFILE",
    "AWS_SECURITY_TOKEN",
    "AWS_USE_DUALSTACK_ENDPOINT",
    "AWS_USE_FIPS_ENDPOINT",
    "HTTP_PROXY",
    "HTTPS_PROXY",
}
_SDK_FILES = {
    "AWS_CONFIG_FILE": "~/.aws/config",
    "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials",
}


def plain_endpoint(name: str) -> AwsEndpoint | None:
    """None unless the environment holds the credentials and the region, as Lambda's does."""
    key_id, secret_key, token = (os.environ.get(setting, "") for setting in _CREDENTIALS)
    region = _REGION.fullmatch(os.environ.get("AWS_DEFAULT_REGION", ""))
    fits_a_header = re.fullmatch("[!-~]*", key_id + token)
    if not (key_id and secret_key and fits_a_header and region) or _is_sdk_configured():
        return None
    service = _SERVICES[name]
    own_url = os.environ.get(service.url_setting) or os.environ.get("AWS_ENDPOINT_URL")
    url = (own_url or _usual_url(name, region[0])).removesuffix("/")
    if not _BARE_URL.fullmatch(url):
        return None
    return AwsEndpoint(service, url, region[0], key_id, secret_key, token)


def _usual_url(name: str, region: str) -> str:
    domain = "amazonaws.com.cn" if region.startswith("cn-") else "amazonaws.com"
    if name == "dynamodb" and (account := os.environ.get("AWS_ACCOUNT_ID")):
        return f"https://{account}.ddb.{region}.{domain}"
    return f"https://{name}.{region}.{domain}"


def _is_sdk_configured() -> bool:
    settings = {name.upper() for name, value in os.environ.items() if value not in ("", "false")}
    paths = (os.environ.get(setting, usual) for setting, usual in _SDK_FILES.items())
    return bool(settings & _SDK_SETTINGS) or any(
        os.path.isfile(os.path.expanduser(os.path.expandvars(path)))  # noqa: PTH111, PTH113 (pathlib raises without a home)
        for path in paths
    )
