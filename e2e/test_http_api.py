"""What `tierline init --http-api` writes, built by SAM and deployed to ministack."""

import json
from datetime import UTC, datetime

import httpx
import pytest

from e2e.ministack import ministack
from e2e.programs import ARCHITECTURE, MACHINE, PATIENCE, SAM, replace, run
from tests.support.servers import TIERLINE
from tierline_cli.template import Template

SITE = "https://app.example.com"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    run(TIERLINE, "init", "--http-api", folder := tmp_path_factory.mktemp("init") / "my api")
    return folder


@pytest.fixture(scope="module")
def verdicts(project):
    """SAM's, on the project as it was written."""
    return run(SAM, "validate", "--lint", cwd=project) + run(SAM, "build", cwd=project)


@pytest.fixture(scope="module")
def template(project, verdicts):
    """Built again for this machine, with a small quota in a zone where it is about noon."""
    policy = project / "layers/policy/tierline.toml"
    zone = f"Etc/GMT{datetime.now(UTC).hour - 12:+}"
    plans = '[plans.anon]\nquota = "2/day"\n[plans.free]\nquota = "9/day"'
    policy.write_text(f'timezone = "{zone}"\n{plans}\n[[routes]]\npaths = ["/api/search"]\n')
    replace(project / "template.yaml", "arm64", ARCHITECTURE)
    replace(project / "layers/core/Makefile", "MACHINE := aarch64", f"MACHINE := {MACHINE}")
    run(SAM, "build", cwd=project)

    file = project / ".aws-sam/build/template.yaml"
    built = Template(file).source
    settings = built["Globals"]["Function"]["Environment"]["Variables"]
    settings |= {"TIERLINE_POLICY": str(policy), "TIERLINE_STORE_TIMEOUT": "20"}  # it has no /opt
    file.write_text(json.dumps(built))
    return file


def test_sam_takes_it_untouched(verdicts):
    assert "is a valid SAM Template" in verdicts
    assert "Build Succeeded" in verdicts


def test_a_deployed_http_api_answers_429_with_its_headers(template, tmp_path):
    with ministack(tmp_path) as aws:
        stack = aws.deploy("http-api", template, AllowedOrigin=SITE)
        url = f"{aws.url}/_aws/execute-api/{stack.ids['Api']}/$default"
        with httpx.Client(base_url=url, timeout=PATIENCE, headers={"Origin": SITE}) as api:
            replies = [api.get("/api/search") for _ in range(3)]
            page = api.get("/limite")

    assert [reply.status_code for reply in replies] == [200, 200, 429], replies[0].text
    assert [reply.headers["X-RateLimit-Remaining"] for reply in replies] == ["1", "0", "0"]
    denied = replies[-1]
    assert (denied.json()["reason"], denied.headers["X-RateLimit-Limit"]) == ("quota", "2")
    assert int(denied.headers["Retry-After"]) > 0
    assert denied.headers["Access-Control-Allow-Origin"] == SITE
    assert "Retry-After" in denied.headers["Access-Control-Expose-Headers"]
    assert (page.status_code, "<html" in page.text) == (200, True)
