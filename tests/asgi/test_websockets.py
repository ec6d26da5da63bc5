"""A WebSocket's handshake counts as a GET of its path."""

import asyncio

import pytest
from fastapi import FastAPI, Response, WebSocket
from fastapi.testclient import TestClient
from starlette.testclient import WebSocketDenialResponse

from tests.support.builders import ADDRESS, bearer
from tierline.asgi import QuotaMiddleware

ANA = {"Authorization": bearer("ana")}


@pytest.fixture
def store(memory):
    return memory


def client_of(limiter):
    app = FastAPI()
    app.add_middleware(QuotaMiddleware, limiter=limiter, account="/api/search/mine")

    @app.websocket("/api/search/{course:path}")
    async def talk(socket: WebSocket, course: str):
        if course == "crash":
            raise ZeroDivisionError
        if course == "unavailable":
            await socket.send_denial_response(Response(status_code=503))
            return
        await socket.accept()
        if course == "crash-later":
            raise ZeroDivisionError
        await socket.send_text(socket.state.tierline.caller)
        await socket.close()

    return TestClient(app, client=(ADDRESS, 1))


def greeting(client, course="chat", headers=ANA):
    with client.websocket_connect(f"/api/search/{course}", headers=dict(headers)) as socket:
        return socket.receive_text(), dict(socket.extra_headers)[b"x-ratelimit-remaining"]


def refusal(client, *arguments, **options):
    with pytest.raises(WebSocketDenialResponse) as refused:
        greeting(client, *arguments, **options)
    return refused.value


def test_it_costs_needs_a_token_and_honours_a_block(deploy):
    routes = [{"paths": ["/api/search"], "methods": ["GET"], "token_required": True}]
    client = client_of(limiter := deploy(routes=routes, plans={"free": {"quota": "2/day"}}))
    limiter.accounts.block("user:rui")

    assert greeting(client) == ("user:ana", b"1")
    assert greeting(client, "mine/usage") == ("user:ana", b"0")  # no route of tierline's own
    assert refusal(client).json()["reason"] == "quota"
    assert refusal(client, headers={}).status_code == 401
    assert refusal(client, headers={"Authorization": bearer("rui")}).json()["reason"] == "blocked"


@pytest.mark.parametrize(("course", "used"), [("crash", 0), ("unavailable", 0), ("crash-later", 1)])
def test_only_a_handshake_that_fails_is_refunded(deploy, course, used):
    client = client_of(limiter := deploy())
    with pytest.raises((ZeroDivisionError, WebSocketDenialResponse)):
        greeting(client, course)
    assert limiter.accounts.usage("user:ana").used == used


def test_a_server_that_can_send_no_answer_closes_it(deploy):
    sent = []

    async def receive():
        return {"type": "websocket.connect"}

    async def send(message):
        sent.append(message)

    app = QuotaMiddleware(None, deploy(plans={"anon": {"quota": "0/day"}}))
    asyncio.run(app({"type": "websocket", "path": "/api/search", "headers": []}, receive, send))
    assert sent == [{"type": "websocket.close", "code": 1008}]
