"""One of the owner's own HTTP services, such as a key set or a plan source."""

import json
from contextlib import contextmanager

from tests.support.loopback import loopback
from tierline_cli.local.http import HttpResponse


class Service:
    """`reply(request)` gives a status and a JSON body."""

    def __init__(self, reply):
        self.reply = reply
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        status, body = self.reply(request)
        return HttpResponse(status, {"Location": "/elsewhere"}, json.dumps(body).encode())


@contextmanager
def serving(reply):
    service = Service(reply)
    with loopback(service) as service.url:
        yield service
