"""One API in Flask and in Django, each wrapped in the WSGI middleware."""

import os

import django.http
import flask
from django.core.wsgi import get_wsgi_application
from django.urls import path

import tests.support.django_site  # noqa: F401 (its settings)
from tierline import Limiter, Request
from tierline.wsgi import QuotaMiddleware


def flask_app(limiter):
    app = flask.Flask(__name__)
    app.wsgi_app = QuotaMiddleware(app.wsgi_app, limiter)

    @app.get("/api/search/")
    def search():
        response = flask.make_response(flask.request.environ["tierline"].caller)
        response.set_cookie("a", "1"), response.set_cookie("b", "2")
        return response

    app.add_url_rule("/api/search/crash", "crash", lambda: 1 / 0)
    return app


def _search(request):
    response = django.http.HttpResponse(request.META["tierline"].caller)
    response.set_cookie("a", "1"), response.set_cookie("b", "2")
    return response


urlpatterns = [path("api/search/", _search), path("api/search/crash", lambda _request: 1 / 0)]


def django_app(limiter):
    return QuotaMiddleware(get_wsgi_application(), limiter)


def preloaded():
    """For gunicorn, which forks once this limiter has a connection open."""
    limiter = Limiter.from_file(os.environ["TIERLINE_POLICY"])
    limiter.decide(Request("GET", "/api/search", "192.0.2.1"))
    app = flask_app(limiter)
    app.after_request(lambda reply: reply.headers.set("Worker", os.getpid()) or reply)
    return app
