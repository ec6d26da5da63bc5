"""What the server under `tierline dev` hands to the gateway, and what it sends back."""

from contextlib import closing
from http.client import HTTPConnection, RemoteDisconnected

import pytest

from tests.support.loopback import loopback
from tierline_cli.local.http import MAX_BODY_BYTES, HttpResponse


@pytest.fixture
def seen():
    return []


@pytest.fixture
def ask(seen):
    def app(request):
        seen.append(request)
        if request.path == "/hang-up":
            raise ConnectionError
        return HttpResponse(int(request.header("Status") or 200), {"X-Text": "a\r\nb"}, b"{}")

    def send(target, body=None, **headers):
        connection.request("POST", target, body, headers)
        answer = connection.getresponse()
        return answer.status, answer.getheader("X-Text"), answer.read()

    with loopback(app) as url, closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        yield send


@pytest.mark.parametrize("path", ["//api/./x/../%73earch;a/", "/a%2fb%ff%0a", "/%"])
def test_a_request_arrives_as_it_was_sent(ask, seen, path):
    ask(f"{path}?q=%20+?", **{"Authorization": "x", "X-Forwarded-For": "203.0.113.7"})

    (request,) = seen
    assert (request.path, request.query, request.address) == (path, "q=%20+?", "127.0.0.1")
    assert ("Authorization", "x") in request.headers


def test_a_body_may_be_as_large_as_api_gateway_allows(ask, seen):
    largest = b"x" * MAX_BODY_BYTES

    statuses = [ask("/", body)[0] for body in (largest, largest + b"x", iter([largest, b"x"]))]

    assert (statuses, len(seen)) == ([200, 413, 413], 1)


def test_what_http_cannot_carry_is_left_out(ask):
    assert ask("/", Status="204") == (204, "a b", b"")
    assert ask("/") == (200, "a b", b"{}")


def test_a_stand_in_can_hang_up_without_an_answer(ask):
    with pytest.raises(RemoteDisconnected):
        ask("/hang-up")
