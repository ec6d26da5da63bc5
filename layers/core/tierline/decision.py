"""The limiter's answer to one request."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Reason = Literal["quota", "burst", "rate", "blocked", "path"]


@dataclass(frozen=True, kw_only=True)
class Decision:
    """`plan` is set when the quota applied; `limit`, `remaining` and `reset` unless unlimited."""

    caller: str
    status: Literal[200, 401, 429, 503] = 200
    user: str | None = None
    org: str | None = None
    key_id: str | None = None
    claims: Mapping[str, str] = field(default_factory=dict)
    token_error: Literal["expired", "invalid"] | None = None
    plan: str | None = None
    quota: str | None = None  # the named quota that applied
    limit: int | None = None
    remaining: int | None = None
    reset: int | None = None  # epoch seconds
    credits: int | None = None
    receipt: str | None = field(default=None, repr=False)
    reason: Reason | None = None
    retry_after: int | None = None  # seconds
    shadow: bool = False
    degraded: bool = False
    tab: object = field(default=None, repr=False, compare=False)  # not public: what it was charged
    # Not public: its route did not need `identify`, so `caller` may not be who is calling.
    is_unasked: bool = field(default=False, repr=False, compare=False)

    @property
    def allowed(self) -> bool:
        return self.status == 200
