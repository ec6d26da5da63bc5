"""Typed reading of one TOML table, with errors that name the file, the key and the fix."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn, TypeVar

from tierline.errors import PolicyError
from tierline.runtime.text import printable

T = TypeVar("T")
Choice = TypeVar("Choice", bound=str)

_MAX_SHOWN = 80


class Section:
    def __init__(self, values: Mapping[str, Any], file: str, name: str = "") -> None:
        self._values = values
        self._file = file
        self._name = name

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def fail(self, key: str, problem: str) -> NoReturn:
        raise PolicyError(f"{self._file}: {self._path(key)} {problem}")

    def refuse(self, key: str, value: object, fix: str) -> NoReturn:
        self.fail(key, f"cannot be {shown(value)}. {fix}")

    def allow(self, *keys: str) -> None:
        for key in self._values:
            if key not in keys:
                self.fail(key, f"is not a known key. {suggestion(key, keys)}")

    def require(self, key: str, fix: str) -> None:
        if key not in self._values:
            self.fail(key, f"is missing. {fix}")

    def text(self, key: str, default: str = "") -> str:
        return self._typed(key, default, str, "Write text in quotes.")

    def flag(self, key: str, default: bool) -> bool:
        return self._typed(key, default, bool, "Write true or false, without quotes.")

    def number(self, key: str, default: int, lowest: int, highest: int) -> int:
        fix = f"Write a whole number from {lowest} to {highest}, without quotes."
        value = self._typed(key, default, int, fix)
        return value if lowest <= value <= highest else self.refuse(key, value, fix)

    def choice(self, key: str, choices: tuple[Choice, ...], default: str = "") -> Choice:
        """The first choice is the default, unless another is given."""
        fix = f"Use one of: {', '.join(map(shown, choices))}."
        value = self._typed(key, default or choices[0], str, fix)
        return choices[choices.index(value)] if value in choices else self.refuse(key, value, fix)

    def parsed(self, key: str, parse: Callable[[str], T], default: T) -> T:
        """`parse` raises ValueError with the fix as its message."""
        return self.convert(key, self._values[key], parse) if key in self else default

    def each(self, key: str, parse: Callable[[str], T]) -> tuple[T, ...]:
        values: list[Any] = self._typed(key, [], list, 'Write a list, such as ["one", "two"].')
        return tuple(self.convert(key, value, parse) for value in values)

    def one_or_more(self, key: str, parse: Callable[[str], T]) -> tuple[T, ...]:
        if not isinstance(self._values.get(key, []), list):
            return (self.convert(key, self._values[key], parse),)
        if self._values.get(key) == []:
            self.fail(key, "is empty. List at least one, or leave the key out.")
        return self.each(key, parse)

    def convert(self, key: str, value: object, parse: Callable[[str], T]) -> T:
        try:
            parsed = parse(str(value))
        except ValueError as fix:
            self.refuse(key, value, str(fix))
        return parsed if isinstance(value, str) else self.refuse(key, value, "Put it in quotes.")

    def numbers(self, key: str, lowest: int, highest: int) -> tuple[int, ...]:
        fix = f"Write a list of whole numbers from {lowest} to {highest}, without quotes."
        values: list[Any] = self._typed(key, [], list, fix)
        is_right = all(type(value) is int and lowest <= value <= highest for value in values)
        return tuple(sorted(set(values))) if is_right else self.refuse(key, values, fix)

    def has_table(self, key: str) -> bool:
        return isinstance(self._values.get(key), dict)

    def section(self, key: str) -> "Section":
        fix = f"Write it as a table: [{self._path(key)}]."
        return Section(self._typed(key, {}, dict, fix), self._file, self._path(key))

    def sections(self, key: str) -> list["Section"]:
        fix = f"Start each entry with [[{self._path(key)}]], in double brackets."
        entries: list[Any] = self._typed(key, [], list, fix)
        if not all(isinstance(entry, dict) for entry in entries):
            self.refuse(key, entries, fix)
        return [
            Section(entry, self._file, f"{self._path(key)}[{number}]")
            for number, entry in enumerate(entries, 1)
        ]

    def _typed(self, key: str, default: T, kind: type[T], fix: str) -> T:
        value = self._values.get(key, default)
        return value if type(value) is kind else self.refuse(key, value, fix)

    def _path(self, key: str) -> str:
        is_bare = key.replace("-", "_").isidentifier() and len(key) <= _MAX_SHOWN
        return ".".join(filter(None, [self._name, key if is_bare else shown(key)]))


def suggestion(wrong: str, known: tuple[str, ...]) -> str:
    from difflib import get_close_matches  # only a wrong policy pays for this import

    if close := get_close_matches(wrong[:_MAX_SHOWN], known, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Use one of: {', '.join(known)}."


def shown(value: object) -> str:
    """Short, and safe to print."""
    text = json.dumps(value, default=str, ensure_ascii=False)
    return printable(text if len(text) <= _MAX_SHOWN else text[:_MAX_SHOWN] + "…")
