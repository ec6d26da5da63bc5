"""An MCP server whose tools spend the HTTP API's quota. From this folder: uvicorn tools:app

Connect to /mcp with the header X-API-Key, and a key from: tierline key create user:42
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastapi import FastAPI
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from tierline import Limiter
from tierline.asgi import QuotaMiddleware

limiter = Limiter.from_file(Path(__file__).with_name("tierline.toml"))
server = MCPServer("companies")


@contextmanager
def paying(context: Context, units: int, name: str) -> Iterator[None]:
    """A client hides the details of a 429, but shows its user a tool's error."""
    paid = limiter.spend(context.request_context.request.state.tierline, units, name=name)
    if paid.reason == "quota":
        raise ToolError(
            f"Your limit of {paid.limit} is used up, and returns in {paid.retry_after} seconds. "
            f"For more, see {limiter.policy.upgrade_url}"
        )
    if not paid.allowed:
        raise ToolError(f"This call was refused: {paid.reason or paid.status}.")
    try:
        yield
    except Exception:
        limiter.refund(paid)
        raise


def find(name: str) -> str:
    """Stands for your own search."""
    return {"padaria": "Padaria Central"}[name]


@server.tool()
def search(name: str, context: Context) -> str:
    """Finds a company by its name."""
    with paying(context, 5, "search tool"):
        return find(name)


tools = server.streamable_http_app(stateless_http=True, json_response=True)
app = FastAPI(lifespan=lambda _app: server.session_manager.run())
app.add_middleware(QuotaMiddleware, limiter=limiter)
app.get("/api/search")(find)
app.mount("/", tools)
