"""What an adapter hands to one of these routes, and what it gets back."""

import json
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl

from tierline.answers import Answer
from tierline.request import Request


class Call(NamedTuple):
    request: Request
    query: Mapping[str, str]
    body: bytes


class Endpoint(NamedTuple):
    answer: Callable[[Call], Answer]  # blocks on the store
    max_body: int  # bytes: an adapter stops reading once it has more, and `answer` refuses
    is_webhook: bool = False
    is_personal: bool = True  # its answer depends on who is calling

    def answer_for(self, request: Request, body: bytes) -> Answer:
        return self.answer(Call(request, dict(parse_qsl(request.query)), body))


class Refusal(Exception):
    """The call gets this status, with the message as its `detail`."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.answer = json_answer(status, {"detail": detail})


NO_CONTENT = Answer(204, {"Cache-Control": "no-store"})


def json_answer(status: int, body: object) -> Answer:
    headers = {"Content-Type": "application/json", "X-Content-Type-Options": "nosniff"}
    return Answer(status, {**headers, **NO_CONTENT.headers}, json.dumps(body))


def wrong_method(allowed: str) -> Answer:
    return json_answer(405, {"detail": f"Use one of: {allowed}."}).with_headers({"Allow": allowed})
