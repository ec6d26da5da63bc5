"""Someone whom an app has signed in by its own means."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

Id = str | int | UUID


@dataclass(frozen=True)
class User:
    """`org` is the organisation that pays. `claims` stand for a token's, as for `keys.managers`."""

    id: Id
    org: Id | None = None
    claims: Mapping[str, Any] = field(default_factory=dict)


Identified = User | Id | None  # what `identify` returns
