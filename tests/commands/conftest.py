import json

import pytest


@pytest.fixture
def ask(run):
    """Runs a command that must succeed, and returns its JSON."""

    def ask(*arguments, **more):
        result = run(*arguments, "--json", **more)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return ask
