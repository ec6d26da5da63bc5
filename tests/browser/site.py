"""An owner's site: a page under a strict policy, a real limiter, and the limit page."""

import json
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

from tests.support.builders import bearer, make_policy
from tests.support.servers import ROOT
from tierline import Limiter, Request, answers
from tierline.customer.calls import Call
from tierline.customer.mounts import Mounts
from tierline.pages import limit_page
from tierline.stores.memory import MemoryStore
from tierline_cli.local.http import HttpResponse

STRICT = "default-src 'self'; connect-src http://127.0.0.1:*; require-trusted-types-for 'script'"
MIDNIGHT = 1_894_752_000  # the first after the `clock` fixture's noon
BLANK = b'<!doctype html><html lang="en"><link rel="stylesheet" href="/app.css"><h1>App</h1>'


def quota(remaining, plan="free", limit=200, reset=MIDNIGHT, **more):
    """A reply, for `Site.script`."""
    context = {"plan": plan, "limit": limit, "remaining": remaining, "reset": reset, **more}
    return {"status": 200, "headers": answers.headers_from(context)}


def refusal(upgrade_url="/limite", **figures):
    body = json.dumps({"reason": "quota", "upgrade_url": upgrade_url})
    return quota(0, **figures) | {"status": 429, "body": body}


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class Site:
    def __init__(self, new_page, clock):
        self.url = None
        self.css = ""
        self.clock = clock
        self._new_page = new_page
        self.deploy()

    def deploy(self, account=None, **changes):
        policy = make_policy(**{"upgrade_url": "/limite"} | changes)
        self.limiter = Limiter(policy, MemoryStore(), clock=self.clock)
        self.account = account
        self._mounts = Mounts(self.limiter, account, None, ())

    def answer(self, request):
        if request.path.startswith("/api/"):
            return self._api(request)
        if route := self._mounts.find(request.path):
            asked = Request(request.method, request.path, request.address, request.headers)
            status, headers, body = route.answer(
                Call(asked, dict(parse_qsl(request.query)), request.body)
            )
            return HttpResponse(status, headers, body.encode())
        if request.path.startswith(("/tierline.js", "/tierline-client/")):
            script = (ROOT / f"web{request.path}").read_bytes()
            return HttpResponse(200, {"Content-Type": "text/javascript"}, script)
        if request.path == "/limite":
            query, language = dict(parse_qsl(request.query)), request.header("Accept-Language")
            page = limit_page(
                self.limiter.policy, query, language, account=self.account, now=self.clock()
            )
            return HttpResponse(200, page.headers, page.body.encode())
        is_style = request.path == "/app.css"
        kind, body = ("text/css", self.css.encode()) if is_style else ("text/html", BLANK)
        return HttpResponse(200, {"Content-Type": kind, "Content-Security-Policy": STRICT}, body)

    def _api(self, request):
        decision = self.limiter.decide(Request("GET", request.path, "127.0.0.1", request.headers))
        if decision.allowed:
            return HttpResponse(200, answers.headers_from(answers.context_of(decision)), b"{}")
        body = json.dumps(answers.refusal_body(decision, self.limiter.policy)).encode()
        return HttpResponse(decision.status, answers.refusal_headers(decision), body)

    def open(self, path, *, skew=0, **settings):
        """The visitor's clock stands still, `skew` seconds from the server's."""
        self.page = self._new_page(**settings)
        # The stopped clock would also hide whether a page was reached by Back.
        self.page.context.add_init_script(
            "entries = performance.getEntriesByType.bind(performance)"
        )
        self.page.clock.install(time=datetime.fromtimestamp(self.clock() + skew - 3600, UTC))
        self.page.context.add_init_script("performance.getEntriesByType = entries")
        self.page.clock.pause_at(datetime.fromtimestamp(self.clock() + skew, UTC))
        self.page.goto(self.url + path)
        self.banner = self.page.locator("[part~=banner]")
        return self.page

    def open_app(self, options="", path="/app", **settings):
        self.open(path, **settings)
        self.start_client(options)
        return self.page

    def sign_in(self, user):
        token = bearer(user).removeprefix("Bearer ")
        self.page.context.add_cookies([{"name": "token", "value": token, "url": self.url}])

    def start_client(self, options=""):
        """`options` is JavaScript. With `record` as a hook, its calls are kept in `calls`."""
        self.page.evaluate(f"""async () => {{
            const {{ createClient }} = await import("/tierline.js");
            const record = (value) => calls.push(value);
            Object.assign(window, {{ calls: [], held: [] }});
            const wrapped = (url, init) => url === "scripted"
                ? new Promise((resolve) => held.push(resolve))
                : fetch(url, init);
            window.client = createClient({{ fetch: wrapped, {options} }});
        }}""")

    def call(self, path="/api/search", token=None, times=1):
        """Returns the last status."""
        script = """async ([path, headers, times]) => {
            let response;
            while (times--) response = await client.fetch(path, { headers });
            return response.status;
        }"""
        return self.page.evaluate(script, [path, {"Authorization": token} if token else {}, times])

    def script(self, *steps):
        """Plays an exchange in a set order, and returns the count after each reply.

        "send" starts a request, `(n, reply)` answers the nth, and a bare reply does both.
        """
        script = """async (steps) => {
            const pending = [], counts = [];
            held.length = 0;
            for (const step of steps) {
                if (step === "forget") { client.forget(); continue; }
                if (!Array.isArray(step)) pending.push(client.fetch("scripted"));
                if (step === "send") continue;
                const [n, reply] = Array.isArray(step) ? step : [pending.length - 1, step];
                held[n](new Response(reply.body, reply));
                await pending[n];
                counts.push(client.getState().quota?.remaining ?? null);
            }
            return counts;
        }"""
        return self.page.evaluate(script, [list(s) if type(s) is tuple else s for s in steps])

    def wait(self, seconds):
        self.clock.advance(seconds)
        self.page.clock.fast_forward(seconds * 1000)

    @property
    def state(self):
        return self.page.evaluate("client.getState()")

    @property
    def calls(self):
        return self.page.evaluate("calls")
