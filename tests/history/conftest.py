import pytest

from tests.support.builders import bearer, request

POLICY = {
    "history": {},
    "timezone": "America/Sao_Paulo",
    "plans": {"free": {"quota": "100/month", "quotas": {"exports": "5/day"}}},
    "routes": [
        {"paths": ["/api/search", "/api/lookup"], "name": "search"},
        {"paths": ["/api/chat"], "cost": 30, "settle": True},
        {"paths": ["/api/export"], "quota": "exports"},
    ],
    "tokens": {"org_claim": "org"},
    "keys": {"prefix": "acme", "managers": {"role": ["admin"]}},
}


class Books:
    def __init__(self, limiter, store):
        self.limiter, self.accounts, self.store = limiter, limiter.accounts, store

    def ask(self, path="/api/search", user="42", key=None, **claims):
        headers = {"X-API-Key": key} if key else {"Authorization": bearer(user, **claims)}
        return self.limiter.decide(request(path, headers=headers))

    def rows(self, caller="user:42", *span):
        rows = self.accounts.history(caller, *span)
        return [(row.route, row.user, row.requests, row.units) for row in rows]

    def month(self, month="2030-01"):
        return [tuple(vars(line).values()) for line in self.accounts.statement(month)]


@pytest.fixture
def open_books(watched):
    return lambda **changes: Books(*watched(**POLICY | changes))


@pytest.fixture
def books(open_books):
    return open_books()


@pytest.fixture
def books_file(policy_file, sqlite_url, monkeypatch):
    monkeypatch.setenv("TIERLINE_STORE", sqlite_url)
    return lambda **changes: policy_file(**POLICY | changes)
