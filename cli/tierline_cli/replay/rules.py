"""The router's rule for each logged request."""

import re
from functools import lru_cache

from tierline.policy.paths import MAX_PATH, split_path
from tierline.policy.routes import Router, Rule
from tierline_cli.replay.logs.entries import MAYBE_STAGE

_TARGETS_KEPT = 2000  # more would slow a log whose paths are all new
_ORIGIN = re.compile(r"^\w+://[^/]*")


class Rulebook:
    """Numbers the rules in the order in which a log meets them."""

    def __init__(self, router: Router) -> None:
        self._router = router
        patterns = [split_path(path) for route in router.routes for path in route.paths]
        self._roots = {pattern[0] for pattern in patterns if pattern}
        self.rules: dict[Rule, int] = {}
        self.number = lru_cache(_TARGETS_KEPT)(self._number)

    def _number(self, target: str) -> int:
        method, _, path = target.partition(" ")
        if path.startswith(MAYBE_STAGE):
            path = self._without_stage(path.removeprefix(MAYBE_STAGE))
        if not path.startswith("/"):
            path = _ORIGIN.sub("", path)
        return self.rules.setdefault(self._router.rule_for(method, path), len(self.rules))

    def _without_stage(self, path: str) -> str:
        match split_path(path.partition("?")[0][:MAX_PATH]):
            case (first, second, *_) if first not in self._roots and second in self._roots:
                return "/" + path.lstrip("/").partition("/")[2]
        return path
