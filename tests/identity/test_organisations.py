import pytest

from tests.support.builders import bearer, request


@pytest.fixture
def caller_of(deploy):
    limiter = deploy(tokens={"org_claim": "organization"})

    def ask(**claims):
        return limiter.decide(request(headers={"Authorization": bearer("42", **claims)})).caller

    return ask


@pytest.mark.parametrize("claim", ["7", 7, ["7"], [7], {"7": {}}, {"7": {"id": "f8d3"}}], ids=repr)
def test_a_claim_that_names_one_organisation_gives_it(caller_of, caplog, claim):
    assert caller_of(organization=claim) == "org:7"
    assert caller_of() == caller_of(organization=None) == "user:42"
    assert not caplog.text


@pytest.mark.parametrize(
    "claim",
    [["a", "b"], [], [["a"]], [{"a": {}}], {"id": "a"}, {"a": {}, "b": {}}, {}, True, "", 1.5],
    ids=repr,
)
def test_any_other_shape_counts_as_the_user_and_is_logged_once(caller_of, caplog, claim):
    assert [caller_of(organization=claim) for _ in "ab"] == ["user:42"] * 2
    assert caplog.text.count("tokens.org_claim") == 1
