import uuid

import pytest

from tests.adapters import platforms


@pytest.fixture
def store(request):
    return request.getfixturevalue(getattr(request, "param", "memory"))


@pytest.fixture(autouse=True)
def logged(monkeypatch, capsys, caplog):
    """What has been logged, whether or not a Lambda adapter has taken the logger over."""
    monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", uuid.uuid4().hex)  # a new logger, on capsys
    return lambda: caplog.text + capsys.readouterr().out


@pytest.fixture
def api(adapter, deploy):
    """Deploys a policy behind the module's `adapter`, and returns a way to call it."""
    return lambda **changes: Api(platforms.ALL[adapter], deploy(**changes))


class Api:
    def __init__(self, platform, limiter):
        self.limiter = limiter
        self.users = []  # as the backend saw them
        self._platform = platform

    def call(self, *arguments, status=200, answer=None, identify=None, **options):
        """The backend gives this status and these headers, or raises if `status` is an error."""

        def backend(user):
            self.users.append(user)
            if isinstance(status, Exception):
                raise status
            return status, list((answer or {}).items())

        more = {"identify": identify} if identify else {}
        return self._platform(self.limiter, backend, platforms.Call(*arguments, **options), **more)

    def left(self, *arguments, **options):
        return self.call(*arguments, **options).headers.get("X-RateLimit-Remaining")
