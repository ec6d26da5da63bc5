"""Stand-ins for an identity provider and a payment provider. They check nothing."""

import json
import urllib.request
import uuid
from datetime import UTC, datetime
from typing import Any

from tierline.identity.signatures import sign_token
from tierline.payments.providers import standard
from tierline.policy import configured_policy
from tierline.runtime.clock import HOUR, SECOND
from tierline.runtime.secrets import find_secret, setting_name

policy = configured_policy()
_secrets = {name: find_secret(name) for name in ("jwt", "standard")}
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class NotSetUp(Exception):
    pass


def token_for(user: str, now: int) -> str:
    claims = {"name": user, policy.tokens.user_claim: user}
    return sign_token(claims, policy.tokens, _secret("jwt", now), now, lifetime=12 * HOUR)


def standing_of(base_url: str, headers: dict[str, str]) -> dict[str, Any]:
    """Real billing code would ask its payment provider, or `limiter.accounts.usage`."""
    request = urllib.request.Request(f"{base_url}/tierline/usage", headers=headers)
    with _direct.open(request, timeout=8) as answer:
        return dict(json.load(answer))


def announce(base_url: str, kind: str, data: dict[str, object], now: int) -> None:
    """Sends the webhook that billing code would send after a payment."""
    event = {
        "type": kind,
        "timestamp": datetime.fromtimestamp(now / SECOND, UTC).isoformat(),
        "data": data,
    }
    body, message, timestamp = json.dumps(event).encode(), uuid.uuid4().hex, str(now // SECOND)
    secret = _secret("standard", now).split()[0]
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message,
        "webhook-timestamp": timestamp,
        "webhook-signature": standard.signature(secret, message, timestamp, body),
    }
    request = urllib.request.Request(f"{base_url}/webhooks/standard", body, headers)
    _direct.open(request, timeout=8).close()


def _secret(name: str, now: int) -> str:
    if (secret := _secrets[name]) and (value := secret.get(now)):
        return value
    raise NotSetUp(f"The demo needs {setting_name(name)}.")
