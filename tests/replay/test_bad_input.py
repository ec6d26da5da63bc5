import bz2
import codecs
import gzip
import json

import pytest

from tests.replay import logs
from tests.replay.logs import Hit, combined, log_of

HITS = [Hit().later(seconds=n) for n in range(3)]
SAVED_AS = {
    "byte-order mark": lambda log: codecs.BOM_UTF8 + log,
    "marks from joined files": lambda log: log.replace(b"\n", b"\n" + codecs.BOM_UTF8),
    "CRLF": lambda log: log.replace(b"\n", b"\r\n"),
    "CR": lambda log: log.replace(b"\n", b"\r"),
    "UTF-16": lambda log: log.decode().encode("utf-16"),
    "UTF-16, big-endian": lambda log: codecs.BOM_UTF16_BE + log.decode().encode("utf-16-be"),
    "no last line break": lambda log: log.rstrip(),
    "blank lines": lambda log: log.replace(b"\n", b"\n \n\n"),
    "indented": lambda log: b"  " + log.replace(b"\n", b"\n\t"),
    "truncated while in use": lambda log: bytes(200_000) + log,
    "stray bytes before lines": lambda log: b"\xff\x00" + log.replace(b"\n", b"\n\x80\x1a"),
    "stray bytes in a field": lambda log: log.replace(b"l/8", b"\xe9").replace(b"X11", b"\xff\x85"),
    "gzip": gzip.compress,
    "gzip twice": lambda log: gzip.compress(gzip.compress(log)),
    "joined gzips": lambda log: gzip.compress(log[:50]) + gzip.compress(log[50:]),
}


@pytest.mark.parametrize("format", [combined, logs.alb, logs.cloudfront, logs.api_gateway])
@pytest.mark.parametrize("way", SAVED_AS)
def test_how_a_log_was_saved_changes_nothing(way, format, replayed):
    log = log_of(HITS, format).encode()
    assert replayed(SAVED_AS[way](log)) == replayed(log)


@pytest.mark.parametrize(
    "line",
    [
        combined(Hit())[:60],
        combined(Hit()).replace("15/Jan", "31/Feb"),
        combined(Hit()).replace("2030", "0001"),
        combined(Hit()).replace("15/Jan/2030", "31/Dec/9999"),
        combined(Hit()).replace("GET /api/search HTTP/1.1", "-"),
        combined(Hit()).replace("GET /api/search HTTP/1.1", r"\x16\x03\x01"),
        logs.alb(Hit(method="-")),
        logs.api_gateway(Hit(), ip=None),
        logs.api_gateway(Hit(), requestTime={"at": 1}),
        logs.api_gateway(Hit("/a\nb")),
        '{"a":' * 5000,
        "[1, 2]",
        logs.caddy(Hit()) + logs.caddy(Hit()),
        logs.nginx_json(Hit(), request="-"),
        '{"ts": 1894708800, "request": [{"uri": "/"}], "msg": "serving"}',
    ],
    ids=lambda line: line[:20],
)
def test_an_unreadable_line_is_counted_and_the_rest_is_read(line, replayed):
    figures = replayed(f"{line}\n{log_of(HITS)}")
    assert (figures["requests"], figures["skipped"], figures["denied"]) == (3, 1, 1)


def test_the_first_unreadable_lines_are_shown_with_their_numbers(run, saved):
    file = saved(log_of([Hit()] * 2000) + "\n" + "oops\n" * 7)
    result = run("replay", file)
    assert result.exit_code == 0
    shown = "".join(f"  {file}:{number}: oops\n" for number in range(2002, 2007))
    assert f"Skipped 7 unreadable lines:\n{shown}  and 2 more\n" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_long_log_keeps_its_characters_and_line_numbers(encoding, replayed):
    log = log_of([Hit()] * 1000 + [Hit(user="é🙂" * 60)] * 1000) + "oops\n"
    figures = replayed(log.replace("\n", "\r\n").encode(encoding))
    assert figures["callers"] == 2
    assert figures["top_denied"][1] == {"caller": "user:" + "é🙂" * 60, "denied": 996}
    assert [skipped["line"] for skipped in figures["skipped_lines"]] == [2001]


def damaged(archive):
    return archive[:20] + bytes(20) + archive[40:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"started\nstopped\n", "has no readable line"),
        (bytes(range(256)) * 100, "has no readable line"),
        (b"", "is empty"),
        (gzip.compress(log_of(HITS).encode())[:-12], "cut off"),
        (damaged(gzip.compress(log_of(HITS).encode())), "gzip archive is"),
        (bz2.compress(b"anything"), "bzip2"),
        (b"x" * 2_000_000, "line 1 is over 1 MB"),
        (bytes(2_000_000) + log_of(HITS).encode(), "tr -d"),
        (b"#Fields: date time cs-method cs-uri-stem\n", "lacks c-ip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_replayed_is_named_and_no_figures_are_given(
    content, cause, run, saved
):
    result = run("replay", saved(log_of(HITS)), saved(content, "other.log"))
    assert (result.exit_code, result.stdout) == (1, "")
    assert "other.log: " in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("line", "lack"),
    [
        (logs.nginx_json(Hit(), remote_addr=None), "lacks a readable address. "),
        (logs.nginx_json(Hit(), time_local="noon"), "--field time=KEY"),
        (logs.nginx_json(Hit(), request=None), "lacks a readable method, path. "),
        (logs.nginx_json(Hit(), request="/api/search"), "lacks a readable method. "),
        ("{", "jq -c . FILE"),
        ('INFO: 203.0.113.7:5123 - "GET /api/search HTTP/1.1" 200 OK', "lacks a time such as"),
        (combined(Hit()).replace(" 200 512", ""), "lacks a status after the request. "),
        (combined(Hit()).partition(" - - ")[2], "lacks an address. "),
        (combined(Hit()).replace("15/Jan", "31/Feb"), "a valid time"),
    ],
)
def test_with_no_readable_line_the_first_is_shown_with_what_it_lacks(line, lack, run, saved):
    result = run("replay", saved(f"\n{line}\x1b\nanother\n"))
    assert result.exit_code == 1
    assert "has no readable line. Line 2 " in result.stderr
    assert result.stderr.endswith(f"The line is: {line}\\x1b\n")
    assert lack in result.stderr


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("count", [2, 10_000])
def test_a_json_array_is_called_one(indent, count, run, saved):
    array = json.dumps([json.loads(logs.caddy(Hit()))] * count, indent=indent)
    result = run("replay", saved(f"{array}\n"))
    assert result.exit_code == 1
    assert "is a JSON array" in result.stderr


def test_an_array_with_an_object_on_each_line_is_read(replayed):
    array = "[\n" + ",\n".join(map(logs.caddy, HITS)) + "\n]\n"
    assert replayed(array) == replayed(log_of(HITS))


def test_a_missing_file_is_a_wrong_call(run, tmp_path):
    result = run("replay", tmp_path / "absent.log")
    assert result.exit_code == 2
    assert "absent.log" in result.stderr


def test_ids_and_lines_stay_text_in_the_terminal(run, saved):
    log = log_of([Hit(user="\x1b[2J[bold]ana")] * 5, logs.api_gateway) + "\x1b]0;title\x07\n"
    result = run("replay", saved(log), color=True)
    assert r"user:\x1b[2J[bold]ana" in result.stdout
    assert r"\x1b]0;title\x07" in result.stderr
    assert "\x1b[2J" not in result.stdout
    assert "\x1b" not in result.stderr
