"""ministack on loopback, and `sam deploy` to it.

It drops SAM's GatewayResponses, so a denial is 403 there, and it gives a gateway response no
authorizer context. It takes the caller's address from X-Forwarded-For.
"""

import json
from contextlib import contextmanager

import boto3

from e2e.programs import SAM, run, serving
from tests.support.builders import Clock
from tests.support.servers import ROOT, at_noon, free_port
from tierline_cli.local.aws import sdk_settings
from tierline_cli.template import Template

ANY = "x-amazon-apigateway-any-method"
STILL_AT_NOON = {
    "PYTHONPATH": str(ROOT / "tests/support/at_noon"),
    "CLOCK_STARTS_AT": str(Clock().seconds),
    "CLOCK_STANDS_STILL": "true",
}


def adapt(file, policy, **defaults):
    """Stops the functions' clock, and makes up for what ministack lacks.

    It has no /opt and no metric math, is slower than DynamoDB, and skips a definition's ANY.
    It gives SAM's transform no parameters, so those that SAM reads have to be defaults.
    """
    template = Template(file).source
    for name, value in defaults.items():
        template["Parameters"][name]["Default"] = value
    settings = template["Globals"]["Function"]["Environment"]["Variables"]
    settings |= {"TIERLINE_POLICY": str(policy), "TIERLINE_STORE_TIMEOUT": "20"}
    settings |= STILL_AT_NOON
    resources = template["Resources"]
    for properties in (resource.get("Properties", {}) for resource in resources.values()):
        if properties.pop("Metrics", None):
            properties |= {"Namespace": "AWS/Lambda", "MetricName": "Errors"}
    for backend in resources.keys() & {"DemoApi", "Backend"}:
        events = resources[backend]["Properties"]["Events"]
        for method in ("GET", "POST"):
            properties = events["Everything"]["Properties"] | {"Method": method}
            events[method] = {"Type": "Api", "Properties": properties}
    if "CustomerRoutes" in resources:
        routes = resources["CustomerRoutes"]["Properties"]["Events"]["Routes"]
        routes["Properties"]["Method"] = "GET"
    for path in resources["Api"]["Properties"].get("DefinitionBody", {}).get("paths", {}).values():
        path["get"] = path[ANY]
    file.write_text(json.dumps(template))


@contextmanager
def ministack(folder):
    port = free_port()
    env = at_noon() | sdk_settings(f"http://127.0.0.1:{port}")
    env |= {"BIND_HOST": "127.0.0.1", "GATEWAY_PORT": str(port), "TMPDIR": str(folder)}
    env |= {"IOT_MTLS_ENABLED": "0", "SFTP_ENABLED": "0", "LAMBDA_EXECUTOR": "local"}
    command = [ROOT / ".venv-ministack/bin/ministack"]
    with serving(command, port, folder / "ministack.log", cwd=folder, env=env) as url:
        yield Ministack(url)


class Ministack:
    def __init__(self, url):
        self.url = url
        self.settings = sdk_settings(url)

    def client(self, service):
        return boto3.client(service, endpoint_url=self.url)

    def deploy(self, name, template, **parameters):
        options = ["--no-confirm-changeset", "--resolve-s3", "--capabilities", "CAPABILITY_IAM"]
        overrides = [f"{key}={value}" for key, value in parameters.items()]
        options += ["--parameter-overrides", *overrides]
        env = self.settings | {"SAM_CLI_POLL_DELAY": "0.5"}
        run(SAM, "deploy", "--stack-name", name, "--template", template, *options, env=env)
        return Stack(self, name)

    def api_url(self, api):
        return f"{self.url}/_aws/execute-api/{api}/prod"


class Stack:
    def __init__(self, aws, name):
        self._aws = aws
        self.name = name
        formation = aws.client("cloudformation")
        [stack] = formation.describe_stacks(StackName=name)["Stacks"]
        resources = formation.describe_stack_resources(StackName=name)["StackResources"]
        self.outputs = {each["OutputKey"]: each["OutputValue"] for each in stack["Outputs"]}
        self.ids = {each["LogicalResourceId"]: each["PhysicalResourceId"] for each in resources}

    def transformed(self):
        formation = self._aws.client("cloudformation")
        return formation.get_template(StackName=self.name, TemplateStage="Processed")[
            "TemplateBody"
        ]

    def arn(self, function):
        found = self._aws.client("lambda").get_function(FunctionName=self.ids[function])
        return found["Configuration"]["FunctionArn"]

    def invoke(self, function, event):
        answer = self._aws.client("lambda").invoke(
            FunctionName=self.ids[function], Payload=json.dumps(event)
        )
        return json.load(answer["Payload"])
