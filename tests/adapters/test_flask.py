"""What only the Flask extension does."""

import io
import threading

import flask
import pytest
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import text

from tierline import Limiter, SettingsError, wsgi
from tierline.flask import Quotas

ESTIMATED = [{"paths": ["/api/search"], "cost": 10, "settle": True}]


def new_app(view=lambda: flask.g.tierline.caller):
    app = flask.Flask(__name__)
    app.secret_key = "for-tests"
    app.add_url_rule("/api/search", "search", view)
    return app


def used(limiter):
    return limiter.accounts.usage("ip:127.0.0.1").used


def test_a_factorys_apps_each_have_their_limiter_and_the_sessions_user(deploy):
    quotas, limiters = Quotas(identify=lambda: flask.session.get("user_id")), {}
    for quota in (3, 7):
        limiters[app := new_app()] = deploy(plans={"free": {"quota": f"{quota}/day"}})
        quotas.init_app(app, limiters[app])
    limits = []
    for app, limiter in limiters.items():
        with (client := app.test_client()).session_transaction() as session:
            session["user_id"] = 42
        limits.append(client.get("/api/search").headers["X-RateLimit-Limit"])
        with app.app_context():
            assert quotas.limiter is limiter
    assert limits == ["3", "7"]


def test_plan_for_has_the_apps_database_in_a_request_and_outside_one(policy_file, clock):
    app, threads = new_app(), set()
    app.config["SQLALCHEMY_DATABASE_URI"] = "sqlite://"
    db = SQLAlchemy(app)

    def plan_for(_user):
        threads.add(threading.current_thread())
        return db.session.scalar(text("select 'pro'"))

    limiter = Limiter.from_file(policy_file(), "memory://", plan_for, clock=clock)
    Quotas(app, limiter, identify=lambda: 42)

    assert app.test_client().get("/api/search").headers["X-RateLimit-Plan"] == "pro"
    assert limiter.accounts.usage("user:7").plan == "pro"
    assert threads == {threading.current_thread()}


def test_identify_may_be_a_coroutine_function(deploy):
    async def who():
        return flask.request.args["as"]

    Quotas(app := new_app(), deploy(), identify=who)
    assert app.test_client().get("/api/search?as=7").text == "user:7"


def test_the_apps_after_request_reaches_a_refusal_and_can_state_a_cost(deploy):
    app = new_app()
    app.after_request(lambda reply: reply.headers.set("X-Quota-Cost", 50) or reply)
    Quotas(app, deploy(routes=ESTIMATED))
    allowed, refused = (app.test_client().get("/api/search") for _ in range(2))

    assert (allowed.headers["X-RateLimit-Remaining"], refused.status_code) == ("0", 429)
    assert ["X-Quota-Cost" in each.headers for each in (allowed, refused)] == [False, True]


@pytest.mark.parametrize("ending", ["whole", "hang-up", "error"])
def test_a_stream_is_not_held_back_and_only_its_error_is_refunded(deploy, ending):
    made = []

    @flask.stream_with_context
    def chunks():
        for chunk in ("one", "two"):
            made.append(chunk)
            yield chunk
        if ending == "error":
            raise ZeroDivisionError

    Quotas(app := new_app(lambda: flask.Response(chunks())), limiter := deploy())
    with app.test_client().get("/api/search") as reply:
        assert made == ["one"]  # the test client looks at the first
        if ending == "whole":
            assert reply.text == "onetwo"
        if ending == "error":
            with pytest.raises(ZeroDivisionError):
                reply.get_data()
    assert used(limiter) == (ending != "error")


def test_a_file_keeps_the_servers_fast_way(deploy):
    file = io.BytesIO(b"whole")
    Quotas(app := new_app(lambda: flask.send_file(file, "text/plain")), deploy())
    environ = app.test_request_context("/api/search").request.environ
    environ["wsgi.file_wrapper"] = lambda wrapped, _size: wrapped
    assert app(environ, lambda *_: None) is file


def test_a_worker_that_times_out_refunds_its_request(deploy):
    def view():
        raise SystemExit(1)

    Quotas(app := new_app(view), limiter := deploy())
    with pytest.raises(SystemExit):
        app.test_client().get("/api/search")
    assert used(limiter) == 0


def test_a_wrong_set_up_is_named(deploy):
    with pytest.raises(SettingsError, match="needs a Limiter"):
        Quotas(new_app())
    with pytest.raises(SettingsError, match="identify is 'user_id'"):
        Quotas(new_app(), deploy(), identify="user_id")
    Quotas(app := new_app(), limiter := deploy())
    with pytest.raises(SettingsError, match="already has Quotas"):
        Quotas(app, limiter)
    app.testing, app.wsgi_app = True, wsgi.QuotaMiddleware(app.wsgi_app, limiter)
    with pytest.raises(SettingsError, match="Remove that wrapper"):
        app.test_client().get("/api/search")


def test_the_console_is_for_whom_the_app_names(deploy):
    quotas = Quotas(app := new_app(), deploy())
    console = quotas.admin_blueprint(lambda: flask.session.get("operator"))
    app.register_blueprint(console, url_prefix="/quotas")
    client = app.test_client()
    assert client.get("/quotas/").status_code == 403
    with client.session_transaction() as session:
        session["operator"] = "ana"

    def find(site):
        return client.post("/quotas/find", data={"q": "user:42"}, headers={"Origin": site})

    assert find("https://a.example").status_code == 403
    place = find("http://localhost").location
    assert (place.startswith("/quotas/caller"), client.get(place).status_code) == (True, 200)
