"""Marked sections of a file, each from a line `# <name>` to a line `# </name>`."""

from collections.abc import Iterator, Mapping
from itertools import takewhile


def sections_in(text: str) -> dict[str, str]:
    return {name: part for name, part in _parts(text) if name}


def with_sections(text: str, replacements: Mapping[str, str]) -> str:
    """A section with no replacement keeps its lines. The marks go either way."""
    return "".join(replacements.get(name, part) for name, part in _parts(text))


def _parts(text: str) -> Iterator[tuple[str, str]]:
    """Each section with its name, and each line outside them with an empty name."""
    lines = iter(text.splitlines(keepends=True))
    for line in lines:
        if (mark := line.strip()).startswith("# <") and mark.endswith(">"):
            name = mark[3:-1]
            yield name, _up_to(f"# </{name}>", lines)
        else:
            yield "", line


def _up_to(mark: str, lines: Iterator[str]) -> str:
    return "".join(takewhile(lambda line: line.strip() != mark, lines))
