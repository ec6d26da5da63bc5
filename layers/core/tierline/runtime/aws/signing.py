"""A call's headers, signed with AWS's Signature Version 4."""

import hmac
import time
from functools import lru_cache
from hashlib import sha256

from tierline.runtime.aws.endpoints import AwsEndpoint

_ALGORITHM = "AWS4-HMAC-SHA256"


def signed_headers(
    endpoint: AwsEndpoint, operation: str, body: bytes, seconds: float
) -> dict[str, str]:
    service, moment = endpoint.service, time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(seconds))
    # The signature needs the names in lower case, and in this order.
    headers = {
        "content-type": f"application/x-amz-json-{service.json_version}",
        "host": endpoint.host,
        "x-amz-date": moment,
    }
    if endpoint.session_token:
        headers["x-amz-security-token"] = endpoint.session_token
    headers["x-amz-target"] = f"{service.target}.{operation.title().replace('_', '')}"

    names = ";".join(headers)
    lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
    request = f"POST\n/\n\n{lines}\n{names}\n{sha256(body).hexdigest()}"
    scope = f"{moment[:8]}/{endpoint.region}/{service.name}/aws4_request"
    statement = f"{_ALGORITHM}\n{moment}\n{scope}\n{sha256(request.encode()).hexdigest()}"
    signature = hmac.digest(_key(endpoint.secret_key, scope), statement.encode(), "sha256").hex()
    headers["authorization"] = (
        f"{_ALGORITHM} Credential={endpoint.key_id}/{scope}, "
        f"SignedHeaders={names}, Signature={signature}"
    )
    return headers


@lru_cache(maxsize=8)
def _key(secret_key: str, scope: str) -> bytes:
    key = f"AWS4{secret_key}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key
