import json

import pytest

from tests.support import builders
from tierline.customer.account import AccountRoutes
from tierline.customer.calls import Call

POLICY = {
    "keys": {"prefix": "acme", "managers": {"org_role": ["admin"], "o.owner": ["true"]}},
    "tokens": {"org_claim": "org_id"},
}


class Customer:
    """Calls the routes of one instance, as an adapter does."""

    def __init__(self, limiter, origins):
        self.limiter = limiter
        self.accounts = limiter.accounts
        self.routes = AccountRoutes(limiter, origins)

    def call(self, method, path, body=b"", *, is_https=True, query=None, **headers):
        lines = {"Host": "api.example.com"} | {k.replace("_", "-"): v for k, v in headers.items()}
        request = builders.request(f"/tierline/{path}", method=method, headers=lines)
        request.is_https = is_https
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        answer = self.routes.find(path).answer(Call(request, query or {}, body))
        assert answer.headers["Cache-Control"] == "no-store"
        return answer

    def read(self, method, path, body=b"", **headers):
        answer = self.call(method, path, body, **headers)
        return answer.status, json.loads(answer.body or "null")


@pytest.fixture
def store(memory):
    return memory


@pytest.fixture
def serve(deploy):
    return lambda origins=(), **changes: Customer(deploy(**POLICY | changes), origins)
