"""The console as an ASGI app: its routes, and the checks that every request passes first."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, request_response

from tierline.accounts.callback import app_loop
from tierline.console import books, callers, listing
from tierline.console.access import Authorize, comes_from_own_page, operator_of
from tierline.console.changes import ChangeForm
from tierline.console.today import Today
from tierline.console.visit import Visit
from tierline.errors import InputError, NotFoundError, StoreError, TierlineError
from tierline.limiter import Limiter

MAX_FORM_BYTES = 128 * 1024  # the longest id, with every character escaped

View = Callable[[Visit], Response]

log = logging.getLogger("tierline")


def console(
    limiter: Limiter,
    authorize: Authorize,
    today: Today | None = None,
    refusal: str = "Sign in as an operator, and then open this page again.",
    may_miss_plan_for: bool = False,
) -> Starlette:
    def guarded(view: View) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            operator, root = await operator_of(request, authorize), request.scope.get("root_path")
            query, now = request.query_params, limiter.core.now()
            visit = Visit(limiter, root or "", operator, query, {}, now, may_miss_plan_for)
            if not operator:
                return visit.message(403, "This console is for operators", refusal)
            if request.method == "POST":
                if not comes_from_own_page(request):
                    why = "It did not come from the console's own page, so nothing was changed."
                    return visit.message(403, "This form was refused", why)
                body = (await request.body()).decode(errors="replace")
                visit = visit._replace(form=dict(parse_qsl(body)))
            app_loop.set(asyncio.get_running_loop())  # for a `plan_for` that is a coroutine
            return await run_in_threadpool(_answer, view, visit)

        return endpoint

    today = today or Today()
    app = Starlette(
        routes=[
            Route("/", guarded(today.show)),
            Route("/refresh", guarded(today.refresh), methods=["POST"]),
            Route("/find", guarded(callers.find), methods=["POST"]),
            Route("/find", guarded(lambda visit: visit.redirect("/"))),
            Route("/caller", guarded(callers.caller)),
            Route("/history", guarded(books.history)),
            Route("/history.csv", guarded(books.history_download)),
            Route("/statements", guarded(books.statements)),
            Route("/statement.csv", guarded(books.statement_download)),
            Route("/accounts", guarded(listing.Listing().show)),
            Route("/accounts.csv", guarded(listing.download)),
            Route("/blocks", guarded(callers.blocks)),
            Route("/change", guarded(lambda visit: ChangeForm(visit).form())),
            Route("/change", guarded(lambda visit: ChangeForm(visit).make()), methods=["POST"]),
        ],
        middleware=[Middleware(RequestBodyLimitMiddleware, MAX_FORM_BYTES)],
    )
    app.router.default = request_response(guarded(_no_such_page))
    return app


def _answer(view: View, visit: Visit) -> Response:
    home = {"label": "Go to today", "href": visit.url()}
    try:
        return view(visit)
    except NotFoundError as error:
        return visit.message(404, "Not found", str(error), **home)
    except InputError as error:
        return visit.message(400, "That cannot be shown", str(error), **home)
    except StoreError as error:
        log.error("The console could not reach the store: %s", error)
        meanwhile = "While it is down, each route's on_store_error decides what requests get."
        lines = f"The cause: {error}", meanwhile
        return visit.message(503, "The store did not answer", *lines, label="Try again", href="")
    except TierlineError as error:
        log.error("The console could not make a page: %s", error)
        return visit.message(503, "This page could not be made", str(error), **home)


def _no_such_page(visit: Visit) -> Response:
    raise NotFoundError("The console has no page at this address.")
