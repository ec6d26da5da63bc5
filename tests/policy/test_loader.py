import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import make_policy
from tests.support.servers import ROOT
from tierline import PolicyError
from tierline.policy import load_policy, parse_policy
from tierline.policy.rates import Rate

SHIPPED = ROOT / "layers/policy/tierline.toml"
PLANS = 'plans = { anon.quota = "1/day", free.quota = "2/day" }'


def plan(**keys):
    return {"plans": {"free": keys}}


def route(**keys):
    return {"routes": [{"paths": ["/api"], **keys}]}


def test_the_shipped_policy():
    policy = load_policy(SHIPPED)
    quotas = {name: (plan.quota, plan.period) for name, plan in policy.plans.items()}
    assert quotas == {"anon": (50, "day"), "free": (200, "day"), "pro": (5000, "day")}
    assert policy.router.rule_for("GET", "/api/socios/busca").cost == 1
    assert policy.router.rule_for("POST", "/api/auth/login").rates[0].rate == Rate(10, 60_000)
    assert policy.plan_source.cache == 300_000


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.encode("cp1252"),
    ],
    ids=["bom", "crlf", "cr", "utf-16", "utf-16-be", "ansi"],
)
def test_a_policy_saved_on_windows_reads_like_any_other(tmp_path, save):
    file = tmp_path / "tierline.toml"
    file.write_bytes(save(SHIPPED.read_text(encoding="utf-8")))
    assert load_policy(file).plans == load_policy(SHIPPED).plans
    assert load_policy(file).plans["pro"].price == "R$39/mês"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@given(words=st.text(st.sampled_from("aZ 1éãçñßÿ€£©™½§¿…"), max_size=12))
def test_a_short_policy_keeps_its_few_accents(tmp_path_factory, encoding, words):
    file = tmp_path_factory.getbasetemp() / "short.toml"
    file.write_bytes(f'# coding: cp1252\nmessage = "<{words}é>"\n{PLANS}'.encode(encoding))
    assert load_policy(file).message == f"<{words}é>"


@pytest.mark.parametrize("message", ["§¶©®½¼", "上限に達しました", "🙂🚫", "Лимит", "É"])
def test_utf_8_is_never_taken_for_a_code_page(tmp_path, message):
    file = tmp_path / "tierline.toml"
    file.write_bytes(f'message="{message}"\n{PLANS}'.encode())
    assert load_policy(file).message == message


def test_a_policy_in_another_encoding_is_refused(tmp_path):
    file = tmp_path / "tierline.toml"
    file.write_bytes('message = "上限です。"'.encode("shift_jis"))
    with pytest.raises(PolicyError, match="Save it as UTF-8"):
        load_policy(file)


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ("10/minute", Rate(10, 60_000)),
        (" 10 PER Minute ", Rate(10, 60_000)),
        ("1/second", Rate(1, 1000)),
        ("20/10s", Rate(20, 10_000)),
        ("5 / 5M", Rate(5, 300_000)),
        ("3/2h", Rate(3, 7_200_000)),
        ("3 per 30 seconds", Rate(3, 30_000)),
        ("1 000/day", Rate(1000, 86_400_000)),
    ],
)
def test_spellings_of_a_rate(text, rate):
    assert make_policy(**plan(burst=text)).plans["free"].burst == rate


def test_an_unlimited_plan_counts_in_the_period_of_the_other_plans():
    policy = make_policy(plans={"free": {"quota": "9/month"}, "pro": {"quota": "Unlimited"}})
    assert [plan.period for plan in policy.plans.values()] == ["day", "month", "month"]


LARGE_BURSTS = {f"p{n}": {"quota": "1/day", "burst": f"99/{n}s"} for n in range(1, 6)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (plan(quota="200/week"), 'plans.free.quota cannot be "200/week". Write "N/day"'),
        (plan(quota="5,000/day"), "plain digits"),
        (plan(quota="-1/day"), "plans.free.quota"),
        (plan(quota=200), 'plans.free.quota cannot be 200. Write "N/day"'),
        (plan(qouta="1/day"), 'plans.free.qouta is not a known key. Did you mean "quota"?'),
        (plan(burst="0/second"), "plans.free.burst"),
        (plan(burst="5/0s"), "plans.free.burst"),
        (plan(burst="5/48h"), "at most a day"),
        (plan(price=39), "plans.free.price cannot be 39. Put it in quotes."),
        (plan(stripe_prices=["price_pro"]), "plans.free has that price already"),
        (plan(stripe_prices="price_1"), "Write a list"),
        ({"plans": {"anon": {"stripe_prices": ["p"]}}}, "only a user can pay"),
        ({"plans": {"a\r\nb": {"quota": "1/day"}}}, 'plans."a\\r\\nb"'),
        ({"plans": {"team": {}}}, "plans.team.quota is missing"),
        ({"plans": {f"p{n}": {"quota": "1/day"} for n in range(28)}}, "Keep to 30 plans"),
        ({"plans": LARGE_BURSTS}, "plans.p5.burst"),
        ({"timezone": "America/SaoPaulo"}, 'Did you mean "America/Sao_Paulo"?'),
        ({"timezone": "America"}, "timezone"),
        ({"timezone": "../etc/passwd"}, "timezone"),
        ({"mode": "audit"}, 'Use one of: "enforce", "shadow"'),
        ({"upgrade_url": "javascript:alert(1)"}, "upgrade_url"),
        ({"upgrade_url": "//example.com"}, "upgrade_url"),
        ({"checkout_url": "http://example.com"}, "checkout_url"),
        ({"routes": "/api"}, "in double brackets"),
        ({"routes": ["/api"]}, "in double brackets"),
        ({"routes": [{"paths": ["/a"]}, {"paths": ["/A/"]}]}, "routes[1] has it already"),
        (route(paths=[]), "routes[1].paths is missing or empty"),
        (route(paths=["api"]), 'starts with "/"'),
        (route(paths=["/api/{id}"]), 'Use "*" alone'),
        (route(paths=["/api/v*"]), 'Use "*" alone'),
        (route(paths=["/api/../x"]), "segments"),
        (route(cost=-1), "routes[1].cost cannot be -1"),
        (route(cost=True), "routes[1].cost cannot be true"),
        (route(methods=["FETCH"]), "routes[1].methods"),
        (route(methods=[]), "Leave it out"),
        (route(by="caller"), "means nothing without a rate"),
        (route(rate="10/month"), "routes[1].rate"),
        (route(token_required="yes"), "true or false"),
        ({"tokens": {"jwks_url": "https://id.example.com/k"}}, "tokens.issuer is missing"),
        ({"tokens": {"jwks_url": "http://id.example.com/k", "issuer": "i"}}, "only on loopback"),
        ({"tokens": {"jwks_url": "https://[", "issuer": "i"}}, "tokens.jwks_url"),
        ({"tokens": {"issuer": []}}, "tokens.issuer is empty"),
        ({"tokens": {"audience": ["web", 7]}}, "tokens.audience cannot be 7"),
        ({"addresses": {"trusted_proxies": ["10.0.0.0/33"]}}, "addresses.trusted_proxies"),
        ({"addresses": {"trusted_proxies": ["0.0.0.0/0"]}}, "choose their own address"),
        ({"addresses": {"ipv6_prefix": 129}}, "addresses.ipv6_prefix"),
        ({"addresses": {"header": "X-Real-IP: 1"}}, "addresses.header"),
        ({"addresses": {"plans": {"10.0.0.0/8": "gold"}}}, "There is no such plan"),
        ({"addresses": {"plans": {"office": "pro"}}}, "addresses.plans.office"),
        ({"plan_source": {"kind": "http"}}, "plan_source.url is missing"),
        ({"plan_source": {"kind": "http", "url": "https://a.example/p"}}, "Put {user}"),
        ({"plan_source": {"kind": "http", "url": "https://{user}.example/"}}, "Put {user}"),
        ({"plan_source": {"table": "users"}}, 'goes with kind = "dynamodb"'),
        ({"plan_source": {"cache": "0s"}}, "plan_source.cache"),
    ],
)
def test_a_wrong_policy_names_the_file_the_key_and_the_fix(changes, message):
    with pytest.raises(PolicyError) as raised:
        make_policy(**changes)
    assert str(raised.value).startswith("tierline.toml: ")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "plans.anon is missing"),
        (b"[plans.anon]\nquota = 50/day", "line 2"),
        ("message = “hi”".encode(), "curly quotes"),
        (b"\x00\xff\x81", "Save it as UTF-8"),
        (b"x = " + b"[" * 100_000, "not valid TOML"),
        (b"#" * (1024 * 1024 + 1), "over 1 MB"),
        (None, "cannot be read"),
    ],
    ids=["empty", "unquoted", "curly", "binary", "nested", "huge", "absent"],
)
def test_a_file_that_is_no_policy(tmp_path, content, message):
    file = tmp_path / "mine.toml"
    if content is not None:
        file.write_bytes(content)
    with pytest.raises(PolicyError, match=rf"mine\.toml: .*{message}"):
        load_policy(file)


SCALARS = st.booleans() | st.integers(-5, 200) | st.floats() | st.dates() | st.text(max_size=12)
KEYS = {
    None: [
        *("timezone", "mode", "message", "upgrade_url", "plans", "routes", "tokens"),
        *("unit", "notify_at", "refund_on", "packs", "keys"),
    ],
    "tokens": ["cookie", "forward_claims", "jwks_url", "required", "org_claim", "issuer"],
    "keys": ["prefix", "managers"],
    "addresses": ["trusted_proxies", "trusted_hops", "plans", "header"],
    "plan_source": ["kind", "cache", "url"],
}


@given(st.sampled_from([(table, key) for table in KEYS for key in KEYS[table]]), st.data())
def test_any_value_loads_or_gives_one_printable_line(place, data):
    table, key = place
    change = {key: data.draw(SCALARS | st.lists(SCALARS, max_size=2))}
    try:
        outcome = make_policy(**({table: change} if table else change)).mode
    except PolicyError as error:
        outcome = str(error)
    assert outcome.isprintable()


def test_defaults():
    policy = parse_policy('plans = { anon.quota = "1/day", free.quota = "2/day" }')
    assert (policy.message, policy.upgrade_url) == ("Request quota exceeded", "")
    assert policy.message.in_language("pt-BR") == "Cota de requisições esgotada"
    assert not policy.router.rule_for("GET", "/").is_limited
