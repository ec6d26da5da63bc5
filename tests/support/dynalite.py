"""dynalite, which refuses the expressions that DynamoDB refuses and moto accepts."""

import subprocess
from contextlib import contextmanager

from tests.support.servers import ROOT, program

_SERVE = """
const server = require(process.argv[1])({createTableMs: 0});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
"""


@contextmanager
def dynalite():
    """Yields its URL. `make test` installs it."""
    modules = ROOT / ".venv/node_modules"
    program(str(modules / ".bin/dynalite"))
    command = [program("node"), "-e", _SERVE, modules / "dynalite"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()
