import threading

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from tests.support.console import POLICY, Operator, staff_cookie
from tierline.asgi import admin_app


@pytest.fixture
def store(request):
    return request.getfixturevalue(getattr(request, "param", "memory"))


@pytest.fixture
def limiter(deploy):
    return deploy(**POLICY)


@pytest.fixture
def open_console():
    def start(limiter, authorize=staff_cookie, path="/admin"):
        app = Starlette(routes=[Mount(path, admin_app(limiter, authorize=authorize))])
        return Operator(TestClient(app, cookies={"staff": "ana"}))

    return start


@pytest.fixture
def ana(open_console, limiter):
    """An operator at the console."""
    return open_console(limiter)


@pytest.fixture
def finish():
    """Lets a held scan go on. It is set at the end too, or a failing test would hang the run."""
    event = threading.Event()
    yield event
    event.set()
