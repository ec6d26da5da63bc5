"""The quota as a Flask extension."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial

import flask

from tierline.adapters import hosted
from tierline.adapters.exchange import Exchange
from tierline.adapters.front import Front
from tierline.adapters.hosted_console import HostedConsole
from tierline.adapters.wsgi_protocol import WatchedBody, request_from
from tierline.answers import Answer
from tierline.customer.calls import Endpoint
from tierline.errors import SettingsError
from tierline.limiter import Limiter
from tierline.user import Identified

__all__ = ["Quotas"]

_NAME = "tierline"
_UNANSWERED = "tierline.exchange"  # in the environ, since `g` can outlive a request in a test


class Quotas:
    """Views find the decision in `flask.g.tierline`.

    `identify` takes nothing, and returns the app's own user or None. It sees what the app's earlier
    `before_request` functions have set. The other options are those of the middleware.
    """

    def __init__(
        self,
        app: flask.Flask | None = None,
        limiter: Limiter | None = None,
        *,
        identify: Callable[[], Identified | Awaitable[Identified]] | None = None,
        account: str | None = None,
        webhooks: str | None = None,
        limit_page: str | None = None,
        allowed_origins: str | Iterable[str] | None = None,
    ) -> None:
        self._limiter = limiter
        self._identify = identify
        self._new_front = partial(
            Front,
            account=account,
            webhooks=webhooks,
            limit_page=limit_page,
            allowed_origins=allowed_origins,
        )
        if app is not None:
            self.init_app(app)

    def init_app(self, app: flask.Flask, limiter: Limiter | None = None) -> None:
        """For an app factory. `limiter` replaces the constructor's, for this app."""
        if (limiter := limiter or self._limiter) is None:
            raise SettingsError("Quotas needs a Limiter. Pass it to Quotas, or to init_app.")
        if _NAME in app.extensions:
            raise SettingsError("This app already has Quotas, so each request would count twice.")
        identify = self._identify and app.ensure_sync(self._identify)
        app.extensions[_NAME] = front = self._new_front(limiter, identify=identify)
        hosted.host_plan_for(limiter, partial(_call_in_context, app))
        app.before_request(partial(_admit, front))
        flask.request_finished.connect(_answered, app)  # which follows every `after_request`
        app.teardown_request(_ended)

    @property
    def limiter(self) -> Limiter:
        """The current app's, or outside an app the constructor's."""
        if flask.has_app_context() and _NAME in flask.current_app.extensions:
            front: Front = flask.current_app.extensions[_NAME]
            return front.limiter
        if self._limiter is None:
            raise SettingsError("Quotas.limiter needs the context of an app that init_app set up.")
        return self._limiter

    def admin_blueprint(self, authorize: Callable[[], str | None]) -> flask.Blueprint:
        """The owner's console. `authorize` returns the operator's name, or None for a 403."""
        console = HostedConsole(authorize)
        blueprint = flask.Blueprint("tierline_console", __name__)

        @blueprint.route("/", methods=["GET", "POST"])
        @blueprint.route("/<path:page>", methods=["GET", "POST"])
        def show(page: str = "") -> flask.Response:
            operator = flask.current_app.ensure_sync(authorize)()
            request = request_from(flask.request.environ)
            status, lines, content = console.answer(self.limiter, request, page, operator, _body)
            return flask.Response(content, status, lines)

        return blueprint


def _admit(front: Front) -> flask.Response | None:
    environ = flask.request.environ
    if _NAME in environ:
        raise SettingsError(hosted.COUNTED_TWICE)
    request = request_from(environ)
    front.ask_for_user(request, route := front.route_for(request))
    if isinstance(route, Endpoint):
        return _response(route.answer_for(request, _body(route.max_body)))
    exchange = front.admit(request, route)
    flask.g.tierline = exchange.decision
    if not exchange.decision.allowed:
        return _response(front.refusal(exchange))
    environ[_UNANSWERED] = exchange
    return None


def _answered(_app: flask.Flask, response: flask.Response, **_more: object) -> None:
    exchange: Exchange | None = flask.request.environ.pop(_UNANSWERED, None)
    if not exchange:
        return
    changes = exchange.answer(response.status_code, list(response.headers))
    hosted.change_headers(response.headers, changes)
    if exchange.decision.tab and response.is_streamed and not response.direct_passthrough:
        response.response = WatchedBody(response.response, exchange)  # type: ignore[arg-type]
    else:
        exchange.end()


def _ended(_error: BaseException | None) -> None:
    """Flask made no answer if an error passed through it, or the server ended the worker."""
    if exchange := flask.request.environ.pop(_UNANSWERED, None):
        exchange.cut_short()


def _call_in_context(app: flask.Flask, function: Callable[..., object], user: str) -> object:
    """A job or the backlog may ask for a plan outside any request."""
    if flask.has_app_context():
        return app.ensure_sync(function)(user)
    with app.app_context():
        return app.ensure_sync(function)(user)


def _body(most: int) -> bytes:
    """At most one byte more than `most`. An earlier function may have read it, and kept it."""
    length = flask.request.content_length
    if length is not None and length <= most:
        return flask.request.get_data()
    return flask.request.stream.read(most + 1)


def _response(answer: Answer) -> flask.Response:
    return flask.Response(answer.body, answer.status, dict(answer.headers))
