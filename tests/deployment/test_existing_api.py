"""The recipes in examples/existing-api. That they deploy is in e2e."""

import json
import os
import subprocess

import httpx
import pytest

from tests.support.builders import bearer
from tests.support.loopback import loopback
from tests.support.projects import use_http_backend
from tests.support.servers import ROOT, dev_server, free_port, program
from tierline.answers import EXPOSED_HEADERS, QUOTA_HEADERS, headers_from
from tierline_cli.local.http import HttpResponse
from tierline_cli.local.proxy import HttpProxy
from tierline_cli.template import Template

EXAMPLES = ROOT / "examples/existing-api"
ORIGIN = {"AllowedOrigin": "https://app.example.com"}


def test_the_recipe_has_the_templates_gateway_responses():
    template, recipe = (
        Template(f, ORIGIN) for f in (ROOT / "template.yaml", EXAMPLES / "attach.yaml")
    )

    attached = {
        each["ResponseType"]: {
            "StatusCode": int(each["StatusCode"]),
            "ResponseParameters": {
                "Headers": {
                    name.removeprefix("gatewayresponse.header."): source
                    for name, source in each["ResponseParameters"].items()
                }
            },
            "ResponseTemplates": each["ResponseTemplates"],
        }
        for each in recipe.resources("AWS::ApiGateway::GatewayResponse").values()
    }

    assert attached == template.resources("AWS::Serverless::Api")["Api"]["GatewayResponses"]
    assert {"AuthorizerArn", "ApiUrl", "Store"} <= set(template.source["Outputs"])


def test_the_recipes_authorizer_sees_every_request():
    recipe = Template(EXAMPLES / "attach.yaml")

    [authorizer] = recipe.resources("AWS::ApiGateway::Authorizer").values()

    assert (authorizer["Type"], authorizer["AuthorizerResultTtlInSeconds"]) == ("REQUEST", 0)
    assert "IdentitySource" not in authorizer


@pytest.mark.parametrize(
    "context",
    [
        {"plan": "anon", "limit": "5", "remaining": "0", "reset": "9", "token_error": "expired"},
        {"plan": "unlimited", "limit": "", "user": "42"},
        {"plan": "pro", "quota": "exports", "credits": "0", "receipt": "for.the-backend"},
    ],
)
def test_the_node_function_sends_the_headers_that_python_does(context):
    script = f"""
        import {{ handler }} from "{(EXAMPLES / "backend.mjs").as_uri()}";
        const answer = await handler({json.dumps({"requestContext": {"authorizer": context}})});
        console.log(JSON.stringify(answer.headers));
    """
    printed = subprocess.check_output([program("node"), "--input-type=module", "-e", script])

    headers = json.loads(printed).items()
    ours = {name: value for name, value in headers if name.startswith("X-") or "Expose" in name}
    assert ours == headers_from(context)


@pytest.fixture
def node_server():
    command, env = [program("node"), EXAMPLES / "server.mjs"], os.environ | {"PORT": "0"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.kill()


def test_an_http_backend_behind_tierline_dev(run, tmp_path, node_server, policy_file):
    project = tmp_path / "api"
    run("init", project)
    use_http_backend(project)
    template = project / "template.yaml"
    template.write_text(template.read_text().replace("http://127.0.0.1:8000", node_server))
    policy_file(plans={"anon": {"quota": "2/day"}})
    lies = {"X-Tierline-Caller": "user:admin", "X-RateLimit-Plan": "pro"}

    with dev_server(cwd=project) as server:
        url = f"{server.url}/api/search/a%20b?q=p%C3%A3o&q=2"
        reply = httpx.post(url, headers=lies | {"Authorization": bearer("7")}, content=b"\xff")
        root = httpx.get(server.url)
        smoke = run("smoke", server.url)

    assert reply.json() == {"caller": "user:7", "url": "/api/search/a%20b?q=p%C3%A3o&q=2"}
    assert root.json() == {"caller": "ip:127.0.0.1", "url": "/"}
    assert reply.headers["X-RateLimit-Plan"] == "free"
    assert reply.headers["Access-Control-Expose-Headers"] == EXPOSED_HEADERS
    assert "\n8 passed, 4 not checked." in smoke.stdout


def test_an_http_backend_gets_the_path_as_it_came_and_its_answer_goes_back_as_it_is():
    event = json.loads((ROOT / "events/backend.json").read_text())
    event["multiValueQueryStringParameters"] = None

    def backend(request):
        return HttpResponse(302, {"Location": request.path, "Content-Encoding": "gzip"}, b"abc")

    with loopback(backend) as url:
        answer = HttpProxy({"uri": f"{url}/a/../b%2Fc"})(event)

    assert (answer["statusCode"], answer["headers"]["location"]) == (302, "/a/../b%2Fc")
    assert answer["body"] == "YWJj"


def test_an_http_backend_that_is_not_running_is_named():
    url = f"http://127.0.0.1:{free_port()}/"
    event = json.loads((ROOT / "events/backend.json").read_text())

    answer = HttpProxy({"uri": url})(event | {"multiValueQueryStringParameters": None})

    assert (answer["statusCode"], f"{url} did not answer" in answer["body"]) == (504, True)


def test_the_http_integration_passes_on_every_quota_header():
    text = (EXAMPLES / "http-backend.yaml").read_text()

    for key, header in QUOTA_HEADERS.items():
        mapping = f"integration.request.header.{header}: context.authorizer.{key}\n"
        assert text.count(mapping) == text.count("type: http_proxy")
