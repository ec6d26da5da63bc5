from datetime import timedelta, timezone

import pytest

from tests.replay import logs
from tests.replay.logs import NOON, Hit, api_gateway, combined, log_of

DAY_OF_TRAFFIC = [
    *(Hit("/api/search?q=a%20b").later(seconds=n) for n in range(3)),
    *(Hit("/api/%73earch/1", f"2001:db8:0:{n}::1").later(minutes=n) for n in range(4)),
    Hit("/health", "198.51.100.9"),
    Hit(method="OPTIONS"),
    Hit().later(hours=12),
]


def denied_callers(figures):
    return {entry["caller"]: entry["denied"] for entry in figures["top_denied"]}


@pytest.mark.parametrize("format", logs.FORMATS)
def test_every_format_is_recognised_and_gives_the_same_figures(format, replayed):
    figures = replayed(log_of(DAY_OF_TRAFFIC, format))
    counts = [figures[key] for key in ("requests", "skipped", "limited", "callers", "denied")]
    assert counts == [10, 0, 8, 3, 3]
    assert denied_callers(figures) == {"ip:2001:db8::/56": 2, "ip:203.0.113.7": 1}
    assert (figures["first"], figures["last"]) == (NOON.timestamp(), NOON.timestamp() + 12 * 3600)


def test_formats_may_be_mixed_in_one_stream(replayed):
    figures = replayed("".join(log_of([Hit()] * 700, format) for format in logs.FORMATS))
    assert (figures["requests"], figures["skipped"], figures["callers"]) == (9100, 0, 1)


@pytest.mark.parametrize(
    "line",
    [
        f"Jan  5 12:00:00 web nginx: {combined(Hit())}",
        f"web-1  | {combined(Hit())}",
        f'{combined(Hit())} rt=0.1 "a" "b"',
        combined(Hit()).replace(" - - ", " identd - "),
        combined(Hit()).replace(" HTTP/1.1", ""),
        combined(Hit()).removesuffix('"'),
        combined(Hit(user='""')),
        combined(Hit("http://api.example.com:80/api/search")),
        combined(Hit(r"/api/search?q=\"a\"")),
        combined(Hit(r"/api/search/\x22a\x22")),
        combined(Hit()).replace("X11", r"\"X11\" \\"),
        logs.alb(Hit('/api/search?q="a"')),
        f"2030-01-15T12:00:00.000Z {api_gateway(Hit())}",
        api_gateway(Hit()).replace('"200"', "-"),
        api_gateway(Hit()).replace("c6af", r"it\'s"),
        api_gateway(Hit()).replace("}", ",}"),
        api_gateway(Hit(), httpMethod=" GET ", path="/prod/api/search "),
        f"\x1b[32mweb-1  |\x1b[0m {combined(Hit())}",
        api_gateway(Hit(), ip=None, source_ip="203.0.113.7"),
        api_gateway(Hit(), requestTime="2030-01-15T09:00:00-03:00"),
        api_gateway(Hit(), requestTime=None, requestTimeEpoch="1894708800000"),
        api_gateway(Hit(), requestTime=None, timestamp=1894708800.25),
        api_gateway(Hit(), principalId="ip:203.0.113.7"),
        logs.iso_time(Hit()).replace("12:00:00+00:00", "09:00:00.250-03:00"),
        logs.iso_time(Hit()).replace("+00:00", "Z"),
        logs.iso_time(Hit()).replace("T12", " 12").replace("+00:00", ""),
        logs.cloudflare(Hit()).replace("1894708800000000000", '"2030-01-15T12:00:00Z"'),
        logs.cloudflare(Hit()).replace("1894708800000000000", "1894708800000000"),
        logs.nginx_json(Hit(), time_local=None, msec="1894708800.250"),
        logs.nginx_json(Hit(), time_local=None, time_iso8601="2030-01-15T13:00:00+01:00"),
        logs.nginx_json(Hit(), time_local=None, **{"@timestamp": "2030-01-15T12:00:00+00:00"}),
        logs.nginx_json(Hit(), request=None, request_method="GET", request_uri="/api/search?q=a b"),
        logs.caddy(Hit()).replace("1894708800.0", "1.8947088e+09"),
        logs.nginx_json(Hit(), uri="/index.php"),
        logs.nginx_json(Hit(), request=None, method="GET", url="https://example.com/api/search"),
    ],
)
def test_a_line_as_servers_vary_it_is_the_same_request(line, replayed):
    figures = replayed(f"{log_of([Hit()] * 2)}{line}\n")
    assert denied_callers(figures) == {"ip:203.0.113.7": 1}
    assert figures["first"] == figures["last"]


def test_an_escaped_quote_is_not_a_backslash_that_ends_the_segment(replayed):
    assert replayed(log_of([Hit(r"/api/search\""), Hit(r"/api/search\x22")]))["limited"] == 0


def test_the_logs_own_offset_places_a_request_in_the_policys_day(replayed):
    evening = NOON.replace(hour=23).astimezone(timezone(timedelta(hours=5, minutes=30)))
    hits = [Hit(), Hit(), Hit(at=evening), Hit(at=evening).later(hours=1)]
    assert replayed(log_of(hits))["denied"] == 1


@pytest.mark.parametrize(
    ("line", "caller"),
    [
        (combined(Hit(user="ana maria")), "user:ana maria"),
        (logs.virtual_host(Hit(user=r"jo\xC3\xA3o")), "user:joão"),
        (logs.caddy(Hit(user="ana")), "user:ana"),
        (logs.traefik(Hit(user="ana")), "user:ana"),
        (logs.nginx_json(Hit(user="ana")), "user:ana"),
        (api_gateway(Hit(), user=42), "user:42"),
        (api_gateway(Hit(), principalId="user:42"), "user:42"),
        (api_gateway(Hit(), principalId="org:acme"), "org:acme"),
        (api_gateway(Hit(), principalId="user:org:acme"), "user:org:acme"),
    ],
)
def test_a_user_whom_the_log_names_is_on_free(line, caller, replayed):
    assert denied_callers(replayed(f"{line}\n" * 5)) == {caller: 1}


@pytest.mark.parametrize(
    ("fields", "is_counted"),
    [
        ({"path": "/prod/api/search"}, True),
        ({"path": "/api/search"}, True),
        ({"path": "/api/search", "stage": "$default"}, True),
        ({"path": "/api/api/search", "stage": "api"}, True),
        ({"path": "/v1/api/search", "stage": "prod", "resourcePath": "/{proxy+}"}, True),
        ({"path": "/shop/v1/api/search", "resourcePath": "/api/{what}"}, True),
        ({"resourcePath": "/api/search/{id}"}, True),
        ({"routeKey": "GET /api/search", "httpMethod": None}, True),
        ({"path": "/prod/docs/api/search", "stage": "prod"}, False),
        ({"path": "/docs/api/search", "resourcePath": "/docs/api/search"}, False),
    ],
)
def test_api_gateways_stage_and_base_path_are_not_part_of_the_path(fields, is_counted, replayed):
    line = api_gateway(Hit(), **{"path": None, "stage": None} | fields)
    assert replayed(line)["limited"] == is_counted


def test_each_cloudfront_header_names_the_columns_below_it(replayed):
    figures = replayed(
        "#Version: 1.0\n#Fields: date time cs-method c-ip cs-uri-stem\n"
        + "2030-01-15\t12:00:00\tGET\t203.0.113.7\t/api/search\n" * 2
        + "#Version: 1.0\n#Fields: cs-uri-stem sc-status timestamp(ms) c-ip cs-method\n"
        + "/api/search\t200\t1894708800000\t203.0.113.7\tGET\n"
    )
    assert (figures["requests"], figures["denied"], figures["skipped"]) == (3, 1, 0)


@pytest.mark.parametrize("format", [logs.cloudfront, logs.cloudfront_json])
@pytest.mark.parametrize(
    ("trust", "caller"),
    [
        ({}, "ip:203.0.113.7"),
        ({"trusted_hops": 1}, "ip:203.0.113.7"),
        ({"proxy_secret_header": "X-Origin-Secret"}, "ip:203.0.113.7"),
        ({"trusted_hops": 2}, "ip:192.0.2.1"),
        ({"trusted_proxies": ["203.0.113.0/24"]}, "ip:192.0.2.1"),
    ],
)
def test_cloudfront_is_itself_the_first_proxy(format, trust, caller, policy_file, replayed):
    policy_file(plans={"anon": {"quota": "0/day"}}, addresses=trust)
    figures = replayed(format(Hit(forwarded="6.6.6.6, 192.0.2.1")))
    assert denied_callers(figures) == {caller: 1}


@pytest.mark.parametrize(
    ("field", "caller"),
    [("192.0.2.1", "ip:192.0.2.1"), ("0.012", "ip:10.0.0.1"), ("example.com:443", "ip:10.0.0.1")],
)
def test_an_extra_field_is_the_forwarded_header_only_if_it_is_an_address(
    field, caller, policy_file, replayed
):
    policy_file(plans={"anon": {"quota": "0/day"}}, addresses={"proxy_secret_header": "X-Secret"})
    figures = replayed(logs.nginx(Hit(address="10.0.0.1", forwarded=field)))
    assert denied_callers(figures) == {caller: 1}


def test_a_log_of_greedy_resources_alone_is_doubted(replayed):
    pathless = api_gateway(Hit(), path=None, resourcePath="/api/{proxy+}")
    (warning,) = replayed(f"{pathless}\n{api_gateway(Hit())}")["warnings"]
    assert "$context.path" in warning


def test_the_older_prefix_of_ingress_nginx_is_no_user(replayed):
    line = "203.0.113.7 - [203.0.113.7] - - [15/Jan/2030:12:00:00 +0000] "
    line += '"GET /api/search HTTP/1.1" 200 1'
    assert replayed(f"{line}\n" * 3)["top_denied"] == [{"caller": "ip:203.0.113.7", "denied": 1}]


@pytest.mark.parametrize("format", [logs.caddy, logs.traefik, logs.cloudflare, logs.nginx_json])
def test_only_api_gateway_has_a_stage(format, replayed):
    assert replayed(format(Hit("/docs/api/search")))["limited"] == 0


@pytest.mark.parametrize(
    "line",
    [
        combined(Hit(address="6.6.6.6, 192.0.2.1, 10.0.0.1")),
        combined(Hit(address="6.6.6.6,192.0.2.1:4711,10.0.0.1")),
        combined(Hit(address='"192.0.2.1, 10.0.0.1"')),
        logs.virtual_host(Hit(address="2001:db8::1, 192.0.2.1")),
        logs.traefik(Hit(address="6.6.6.6, 192.0.2.1, 10.0.0.1")),
        logs.caddy(Hit(address="10.0.0.1", forwarded="6.6.6.6, 192.0.2.1")),
        logs.nginx_json(Hit(address="10.0.0.1", forwarded="6.6.6.6, 192.0.2.1")),
    ],
)
def test_a_forwarded_list_is_believed_as_far_as_the_policy_says(line, policy_file, replayed):
    policy_file(plans={"anon": {"quota": "0/day"}}, addresses={"trusted_proxies": ["10.0.0.0/8"]})
    figures = replayed(line)
    assert (denied_callers(figures), figures["warnings"]) == ({"ip:192.0.2.1": 1}, [])


def test_forwarded_lists_that_the_policy_does_not_believe_are_pointed_out(replayed):
    figures = replayed(log_of([Hit(address=f"192.0.2.{n}, 203.0.113.7") for n in range(3)]))
    assert denied_callers(figures) == {"ip:203.0.113.7": 1}
    assert ["trusted_proxies" in warning for warning in figures["warnings"]] == [True]
