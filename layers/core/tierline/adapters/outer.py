"""What an ASGI request shares with the middleware and the server round ours."""

import inspect
from collections.abc import MutableMapping
from typing import Any, Protocol

from tierline.adapters.asgi_protocol import Receive, Scope
from tierline.decision import Decision

_DECISION = "tierline"


class _OwnState(dict[str, Any]):
    """A copy that passes its changes on, since outer middleware may hold the original."""

    update, setdefault = MutableMapping.update, MutableMapping.setdefault

    def __init__(self, original: dict[str, Any]) -> None:
        super().__init__(original)
        self._original = original

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        self._original[name] = value

    def __missing__(self, name: str) -> Any:
        return self._original[name]


def put_in_state(scope: Scope, decision: Decision) -> None:
    """Hypercorn gives one `state` to all the requests of a connection, so each needs a copy."""
    state = scope.get("state", {})
    runs_beside_others = scope.get("http_version", "1.1") >= "2"
    scope["state"] = dict(state) if runs_beside_others else _OwnState(state)
    scope["state"][_DECISION] = decision


def drop_earlier_decision(scope: Scope) -> None:
    """Or outer middleware would take the connection's last request's for this one's."""
    scope.get("state", {}).pop(_DECISION, None)


class Flag(Protocol):
    def is_set(self) -> bool: ...


def outer_answers(receive: Receive) -> list[Flag]:
    """For each `@app.middleware("http")` round us, what is set once it has answered.

    From then on Starlette reports a hang-up, so only this tells its time-out from a real one.
    """
    flags = []
    while getattr(receive, "__name__", "") == "receive_or_disconnect":
        names = inspect.getclosurevars(receive).nonlocals
        if not {"response_sent", "wrapped_receive"} <= names.keys():
            break
        flags.append(names["response_sent"])
        receive = names["wrapped_receive"].__self__.receive
    return flags
