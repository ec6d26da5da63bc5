"""Puts the local stack together. It takes over this process's environment."""

import base64
import os
import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from tierline.limiter import Limiter
from tierline.policy import Policy, load_policy
from tierline.runtime import settings
from tierline.runtime.secrets import setting_name
from tierline.stores import configured_store
from tierline_cli import options, project
from tierline_cli.local.admin import DEV_PATH, DevConsole
from tierline_cli.local.api import Api
from tierline_cli.local.aws import Moto, sdk_settings
from tierline_cli.local.demo import demo_pages
from tierline_cli.local.functions import functions_in, layer_folders, variables
from tierline_cli.local.gateway import Gateway, Served
from tierline_cli.local.http import (
    LOOPBACK_ONLY,
    App,
    HttpRequest,
    HttpResponse,
    as_asgi,
    listen,
    names_loopback,
    serving,
)
from tierline_cli.local.instance import started
from tierline_cli.local.notices import showing_notices
from tierline_cli.table import create_table
from tierline_cli.template import Template

_TABLE = "tierline-dev"
_PARAMETERS = {"AccountRoutes": "true", "DemoSignIn": "true", "DemoCheckout": "true"}
_QUIET = {"POWERTOOLS_METRICS_DISABLED": "true", "POWERTOOLS_LOG_LEVEL": "WARNING"}


class LocalStack(NamedTuple):
    url: str
    settings: Mapping[str, str]  # with these, the other commands work on this stack
    pages: tuple[str, ...]
    policy: Policy


@contextmanager
def local_stack(
    root: Path, policy_file: Path, port: int, on_served: Callable[[Served], None]
) -> Iterator[LocalStack]:
    policy = load_policy(policy_file)
    template = Template(root / project.TEMPLATE, _PARAMETERS)
    api, declared = Api(template), functions_in(template)
    listener = listen(port)
    with serving(as_asgi(showing_notices(Moto())), listen()) as aws, ExitStack() as processes:
        ours = sdk_settings(aws) | _secrets()
        ours |= {
            settings.POLICY: str(policy_file.resolve()),
            settings.STORE: f"dynamodb://{_TABLE}",
            settings.STORE_TIMEOUT: "10",  # moto can be a hundred times slower than DynamoDB
        }
        _enter_environment([variables(function) for function in declared.values()], ours)

        routed = {name for route in api.routes for name in (route.function, route.authorizer)}
        functions = {
            name: processes.enter_context(
                started(name, spec, root, layer_folders(template, spec, root))
            )
            for name, spec in declared.items()
            if name in routed
        }
        create_table(_TABLE)
        for function in functions.values():
            function.wait_until_loaded()
        admin = DevConsole(Limiter(policy, configured_store(), retries=options.RETRIES))

        def observe(served: Served) -> None:
            admin.observe(served)
            on_served(served)

        pages = demo_pages(policy, template)
        gateway = Gateway(api, functions, f"127.0.0.1:{listener.getsockname()[1]}", observe)
        with serving(admin.beside(as_asgi(_with_pages(pages, gateway))), listener) as url:
            yield LocalStack(url, ours, (*pages, DEV_PATH), policy)


def _secrets() -> dict[str, str]:
    """The shell's where it has them, else new ones for this run."""
    made_up = {
        "jwt": secrets.token_hex(32),
        "stripe": f"whsec_{secrets.token_hex(16)}",
        "standard": f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}",
    }
    named = {setting_name(name): value for name, value in made_up.items()}
    named |= {
        name: value
        for name, value in os.environ.items()
        if value and re.fullmatch(r"TIERLINE_\w+_SECRET", name)
    }
    return named | {f"{name}_ARN": "" for name in named}


def _enter_environment(functions: list[dict[str, str]], ours: Mapping[str, str]) -> None:
    for name in ("AWS_PROFILE", "AWS_DEFAULT_PROFILE"):
        os.environ.pop(name, None)
    for each in (*functions, _QUIET, ours):
        os.environ.update(each)
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = ",".join(filter(None, ["127.0.0.1", "localhost", bypassed]))


def _with_pages(pages: Mapping[str, App], gateway: App) -> App:
    def app(request: HttpRequest) -> HttpResponse:
        if request.method not in ("GET", "HEAD") or request.path not in pages:
            return gateway(request)
        if not names_loopback(request.header("Host")):
            return HttpResponse(403, {}, LOOPBACK_ONLY.encode())
        return pages[request.path](request)

    return app
