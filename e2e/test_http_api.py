"""What `tierline init --http-api` writes, built by SAM and deployed to ministack."""

import json
import re

import httpx
import pytest

from e2e.ministack import ANY, STILL_AT_NOON
from e2e.programs import PATIENCE, SAM, for_this_machine, run
from tests.support.servers import TIERLINE
from tierline_cli.template import Template

SITE = "https://app.example.com"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    run(TIERLINE, "init", "--http-api", folder := tmp_path_factory.mktemp("init") / "my api")
    return folder


@pytest.fixture(scope="module")
def template(project):
    """Built for this machine, with a small quota and a clock that stands still."""
    assert "is a valid SAM Template" in run(SAM, "validate", "--lint", cwd=project)
    policy = project / "layers/policy/tierline.toml"
    plans = '[plans.anon]\nquota = "2/day"\n[plans.free]\nquota = "9/day"'
    policy.write_text(f'{plans}\n[[routes]]\npaths = ["/api/search"]\n')
    for_this_machine(project)
    run(SAM, "build", cwd=project)

    file = project / ".aws-sam/build/template.yaml"
    built = Template(file).source
    settings = built["Globals"]["Function"]["Environment"]["Variables"]
    settings |= {"TIERLINE_POLICY": str(policy), "TIERLINE_STORE_TIMEOUT": "20"}  # it has no /opt
    settings |= STILL_AT_NOON
    file.write_text(json.dumps(built))
    return file


@pytest.fixture(scope="module")
def stack(aws, template):
    return aws.deploy("http-api", template, AllowedOrigin=SITE)


def if_true(part):
    """The customer's routes depend on a condition, which holds in a new project."""
    return part["Fn::If"][1] if "Fn::If" in part else part


def import_routes(aws, stack):
    """ministack makes no routes from the definition that SAM writes, so this does."""
    gateway, api = aws.client("apigatewayv2"), stack.ids["Api"]
    definition = stack.transformed()["Resources"]["Api"]["Properties"]["Body"]
    for path, methods in definition["paths"].items():
        for method, operation in if_true(methods).items():
            defined = if_true(if_true(operation)["x-amazon-apigateway-integration"])
            integration = gateway.create_integration(
                ApiId=api,
                IntegrationType=defined["type"].upper(),
                IntegrationUri=stack.arn(re.search(r"\$\{(\w+)\.Arn", str(defined["uri"]))[1]),
                PayloadFormatVersion=defined["payloadFormatVersion"],
            )
            key = f"{'ANY' if method == ANY else method.upper()} {path}"
            target = f"integrations/{integration['IntegrationId']}"
            gateway.create_route(ApiId=api, RouteKey=key, Target=target)


def test_sam_lets_the_gateway_invoke_every_route(stack):
    resources = stack.transformed()["Resources"].values()
    permissions = [each for each in resources if each["Type"] == "AWS::Lambda::Permission"]
    sources = " ".join(json.dumps(each["Properties"]["SourceArn"]) for each in permissions)

    assert "/tierline/*" in sources
    assert "+}" not in sources


def test_a_deployed_http_api_answers_429_with_its_headers(aws, stack):
    import_routes(aws, stack)
    url = f"{aws.url}/_aws/execute-api/{stack.ids['Api']}/$default"
    with httpx.Client(base_url=url, timeout=PATIENCE, headers={"Origin": SITE}) as api:
        replies = [api.get("/api/search") for _ in range(3)]
        page = api.get("/limite")

    assert [reply.status_code for reply in replies] == [200, 200, 429], replies[0].text
    assert [reply.headers["X-RateLimit-Remaining"] for reply in replies] == ["1", "0", "0"]
    denied = replies[-1]
    assert (denied.json()["reason"], denied.headers["X-RateLimit-Limit"]) == ("quota", "2")
    assert denied.headers["Retry-After"] == "43200"
    assert denied.headers["Access-Control-Allow-Origin"] == SITE
    assert "Retry-After" in denied.headers["Access-Control-Expose-Headers"]
    assert (page.status_code, "<html" in page.text) == (200, True)
