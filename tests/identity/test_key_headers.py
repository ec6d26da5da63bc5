"""Which values are keys, and which are left to the app."""

import pytest

from tests.support.builders import ADDRESS, bearer, request

GUEST = f"ip:{ADDRESS}"
KEYS = {"prefix": "acme"}
OLD = "9944b09199c62bcf9418ad846dd0e4bbdfc6ee4b"


def answer(limiter, **headers):
    lines = {name.replace("_", "-"): value for name, value in headers.items()}
    decision = limiter.decide(request(headers=lines))
    return decision.caller if decision.allowed else decision.status


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
@pytest.mark.parametrize("scheme", ["Bearer ", "Api-Key ", "Token ", "api-key  ", "TOKEN\t", ""])
def test_our_key_is_read_after_each_scheme(deploy, scheme, mode):
    limiter = deploy(keys=KEYS, mode=mode)
    made = limiter.accounts.create_key("user:42")
    assert answer(limiter, authorization=scheme + made.key) == "user:42"
    assert (
        answer(limiter, authorization=scheme + made.key.swapcase().replace("ACME", "acme")) == 401
    )
    limiter.accounts.revoke_key("user:42", made.id)
    assert answer(limiter, authorization=scheme + made.key) == 401


@pytest.mark.parametrize("sent", [f"Token {OLD}", "Api-Key acme_ab.cd", "Basic YTpi"])
def test_the_apps_own_credential_is_left_to_it(watched, sent):
    limiter, store = watched(keys=KEYS, tokens={"on_invalid": "reject"})
    assert answer(limiter, authorization=sent) == GUEST
    assert store.calls == ["write"]


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize("old", [OLD, f"acme_{OLD}"])
def test_shadow_mode_refuses_no_key_of_the_old_system(deploy, old, imported):
    keys = KEYS | {"imported": imported}
    limiter = deploy(keys=keys, mode="shadow")
    ours = limiter.accounts.create_key("org:acme").key
    assert answer(limiter, x_api_key=old) == GUEST
    assert answer(limiter, authorization=f"Bearer {old}") == GUEST
    assert answer(limiter, x_api_key=old, authorization=bearer("42")) == "user:42"
    assert answer(limiter, x_api_key=old, authorization=f"Token {ours}") == "org:acme"
    assert answer(deploy(keys=keys), x_api_key=old) == 401
