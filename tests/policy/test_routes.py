import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import make_policy
from tierline.policy.paths import MAX_PATH

ROUTER = make_policy(
    routes=[
        {"paths": ["/api/search"]},
        {"paths": ["/api/search/cities", "/api/search/ações", "/api/*/help"], "cost": 0},
        {"paths": ["/api/search"], "methods": ["post", "OPTIONS"], "cost": 3},
        {"paths": ["/api/*/export"], "methods": ["GET"], "cost": 10},
        {"paths": ["/api/users/export"], "cost": 20},
        {"paths": ["/api/me"], "cost": 0, "token_required": True},
        {"paths": ["/api/auth"], "cost": 0, "rate": "10/minute", "on_store_error": "deny"},
    ]
).router


@pytest.mark.parametrize(
    ("method", "path", "cost"),
    [
        ("GET", "/api/search", 1),
        ("GET", "/api/search/deep/er", 1),
        ("GET", "/api/search-help", 0),
        ("GET", "/api", 0),
        ("GET", "", 0),
        ("GET", "//API///Search/?q=/cities", 1),
        ("GET", "/api/search/cities/sp", 0),
        ("GET", "/api/search/cities/s%C3%A3o%20paulo", 0),
        ("GET", "/api/search/a%C3%A7%C3%B5es", 0),
        ("GET", "/api/search/ac%CC%A7o%CC%83es", 0),  # accents as macOS stores them
        ("GET", "/api/search/help", 0),
        ("POST", "/api/search", 3),
        ("HEAD", "/api/leads/export", 10),
        ("PUT", "/api/leads/export", 0),
        ("GET", "/api/users/export", 20),
        ("OPTIONS", "/api/search", 0),
    ],
)
def test_the_most_specific_entry_wins(method, path, cost):
    assert ROUTER.rule_for(method, path).cost == cost


@pytest.mark.parametrize(
    "path",
    [
        "/api/%73earch",
        "/api/%2573earch",
        "/api%2Fsearch",
        "/api\\search",
        "/api/search;v=1",
        "/api/search%0A",
        "/api/search%20/",
        "/api/search%20",
        "/api/%20/search",
        "/api/\x01search",
        "./api/search",
        "/api/search%00.css",
        "/api/./search",
        "/api/health/../search",
        "/api/health/%2e%2e/search",
        "/../api/search",
        "/api/search/..%2f..%2fhealth",
        "/api/search/cities/../x",
        "/api/search/cities/..;/x",
        "/api/search/%63ities",
        "/api/x//../search",
        "/api/search/%ff%00%",
    ],
)
def test_a_path_with_two_readings_gets_the_stricter(path):
    assert ROUTER.rule_for("GET", path).cost == 1


def test_every_reading_adds_its_own_demands():
    assert ROUTER.rule_for("GET", "/api/me/../search").token_required
    rule = ROUTER.rule_for("GET", "/api/auth/../search")
    assert (rule.cost, len(rule.rates), rule.on_store_error) == (1, 1, "deny")


@given(st.text("/.%2eEfF5\\;#?ax\x00é", max_size=30))
def test_nothing_appended_to_a_counted_path_makes_it_free(suffix):
    assert ROUTER.rule_for("GET", f"/api/search/{suffix}").cost >= 1


SEGMENTS = st.lists(st.sampled_from(["a", "b", "*"]), max_size=4).map(tuple)


@given(st.lists(st.tuples(SEGMENTS, st.sampled_from(["", "GET", "PUT"])), unique=True), SEGMENTS)
def test_the_winner_is_the_one_that_the_manual_names(entries, asked):
    routes = [
        {"paths": ["/" + "/".join(pattern)], "cost": cost} | ({"methods": [only]} if only else {})
        for cost, (pattern, only) in enumerate(entries, 1)
    ]
    covering = [
        (len(pattern), [part != "*" for part in pattern], only, cost)
        for cost, (pattern, only) in enumerate(entries, 1)
        if only != "PUT"
        and len(pattern) <= len(asked)
        and all(part in ("*", segment) for part, segment in zip(pattern, asked, strict=False))
    ]
    rule = make_policy(routes=routes).router.rule_for("GET", "/" + "/".join(asked))
    assert rule.cost == max(covering, default=[0])[-1]


def test_a_long_segment_is_not_taken_for_a_name_that_it_starts_with():
    router = make_policy(routes=[{"paths": ["/\u1f82"]}]).router
    spelled_out = "/\u03b1\u0313\u0300\u0345"
    assert [router.rule_for("GET", spelled_out + "a" * n).cost for n in (0, 1, 99)] == [1, 0, 0]


def test_a_path_past_the_limit_pays_the_strictest_rule():
    longest = "/health/".ljust(MAX_PATH, "a")
    assert not ROUTER.rule_for("GET", f"{longest}?q={longest}").is_limited
    rule = ROUTER.rule_for("GET", longest + "a")
    assert (rule.cost, rule.token_required, rule.on_store_error) == (20, True, "deny")


def test_a_path_past_the_limit_meets_only_the_slowest_rate_of_each_kind():
    routes = [
        {"paths": [f"/{by}/{n}"], "rate": f"{n}/hour", "by": by}
        for by in ("address", "caller")
        for n in range(5, 200)
    ]
    rates = make_policy(routes=routes).router.rule_for("GET", "/" * (MAX_PATH + 1)).rates
    assert {rate.name for rate in rates} == {"/address/5", "/caller/5"}


SUFFIXES = make_policy(
    keys={"prefix": "acme"},
    plans={"free": {"quotas": {"exports": "5/day"}}},
    routes=[
        {"paths": ["/api/search"], "cost": 2},
        {"paths": ["/api/leads"], "cost": 0, "token_required": True},
        {"paths": ["/api/search.txt"], "cost": 0},
        {"paths": ["/v2"], "cost": 3},
        {"paths": ["/v2/export"], "quota": "exports"},
        {"paths": ["/v2/health"], "cost": 0},
    ],
).router


@pytest.mark.parametrize(
    ("path", "cost", "quota", "token_required", "takes_keys"),
    [
        ("/api/search.json", 2, None, False, True),
        ("/api/SEARCH.CSV/", 2, None, False, True),
        ("/api/search%2Ejson", 2, None, False, False),
        ("/api/leads.json", 0, None, True, False),
        ("/api/search.txt", 0, None, False, False),
        ("/api/searches.json", 0, None, False, False),
        ("/api/search.json/more", 0, None, False, False),
        ("/api/.json", 0, None, False, False),
        ("/v2/export.csv", 1, "exports", False, True),
        ("/v2/health.json", 3, None, False, True),
    ],
)
def test_a_format_suffix_does_not_escape_a_route(path, cost, quota, token_required, takes_keys):
    rule = SUFFIXES.rule_for("GET", path)
    assert (rule.cost, rule.quota, rule.token_required) == (cost, quota, token_required)
    assert (rule.takes_keys, rule.is_ambiguous) == (takes_keys, False)


@pytest.mark.parametrize(
    ("path", "cost"),
    [
        ("/api/search.csv.gz", 2),
        ("/api/SEARCH.v2.Tar.GZ/", 2),
        ("/api/search%2Ecsv%2egz", 2),
        ("/api/search..gz", 2),
        ("/api/search.xml.gz", 5),  # an entry spells out its first suffix
        ("/api/search.txt.gz", 0),  # and one spells out both
        ("/api/searches.csv.gz", 0),
    ],
)
def test_a_double_suffix_is_taken_off_one_at_a_time(path, cost):
    costs = {"/api/search": 2, "/api/search.xml": 5, "/api/search.txt.gz": 0}
    routes = [{"paths": [each], "cost": units} for each, units in costs.items()]
    assert make_policy(routes=routes).router.rule_for("GET", path).cost == cost
