"""Recognises each line's format, and keeps count of the lines that have none."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, pairwise
from typing import Any, NamedTuple, Protocol

from tierline.errors import TierlineError
from tierline_cli.replay.logs.cloudfront import HEADER, CloudFront
from tierline_cli.replay.logs.entries import MARGIN, Entries
from tierline_cli.replay.logs.json_lines import JsonLines
from tierline_cli.replay.logs.load_balancer import LoadBalancer
from tierline_cli.replay.logs.source import Source
from tierline_cli.replay.logs.web_server import WebServer

EXAMPLES_KEPT = 5

_EXAMPLE_LENGTH = 100
_BLANK_OR_COMMENT = re.compile(f"{MARGIN}(#|$)")


class Format(Protocol):
    def parse(self, lines: Sequence[str]) -> Entries: ...


class Unreadable(NamedTuple):
    file: str
    line: int
    text: str


class Reader:
    def __init__(self, wants_forwarded: bool) -> None:
        self._wants_forwarded = wants_forwarded
        self._json = JsonLines()
        self._formats: list[Format] = [WebServer(wants_forwarded), LoadBalancer(), self._json]
        self.skipped = 0
        self.examples: list[Unreadable] = []

    @property
    def lacks_paths(self) -> bool:
        return self._json.lacks_paths

    def read(self, source: Source) -> Iterator[Entries]:
        self._expect(CloudFront(self._wants_forwarded))
        number, is_log = 1, False
        for lines in _cut_at_headers(source.blocks()):
            if lines[0].lstrip().startswith(HEADER):
                self._expect(self._described_by(lines[0], source))
            entries, unread = self._parse(lines)
            self.skipped += len(unread)
            for row in unread[: EXAMPLES_KEPT - len(self.examples)]:
                text = lines[row][:_EXAMPLE_LENGTH]
                self.examples.append(Unreadable(source.name, number + row, text))
            number += len(lines)
            if entries.times:
                is_log = True
                yield entries
        if not is_log:
            raise TierlineError(_not_a_log(source, is_empty=number == 1))

    def _parse(self, lines: list[str]) -> tuple[Entries, list[int]]:
        """The readable lines' entries, and the positions of the unreadable ones."""
        entries = self._formats[0].parse(lines)
        if min(entries.times) >= 0:
            return entries, []

        columns: list[list[Any]] = [list(column) for column in entries]
        failed = (row for row, at in enumerate(entries.times) if at < 0)
        unread = [row for row in failed if not _BLANK_OR_COMMENT.match(lines[row])]
        for format in self._formats.copy():
            if not unread:
                break
            retried = format.parse([lines[row] for row in unread])
            for column, values in zip(columns, retried, strict=True):
                for row, value in zip(unread, values, strict=True):
                    column[row] = value
            if sum(at >= 0 for at in retried.times) > len(lines) / 2:
                self._formats.sort(key=lambda other: other is not format)
            unread = [row for row in unread if columns[0][row] < 0]
        is_read = [at >= 0 for at in columns[0]]
        return Entries._make(list(compress(column, is_read)) for column in columns), unread

    def _expect(self, cloudfront: CloudFront) -> None:
        known = [cloudfront if isinstance(each, CloudFront) else each for each in self._formats]
        self._formats = known if cloudfront in known else [*known, cloudfront]

    def _described_by(self, header: str, source: Source) -> CloudFront:
        try:
            return CloudFront(self._wants_forwarded, header.partition(HEADER)[2])
        except ValueError as missing:
            raise TierlineError(
                f"{source.name}: its {HEADER} line lacks {missing}. Have CloudFront log that too."
            ) from None


def _cut_at_headers(blocks: Iterator[list[str]]) -> Iterator[list[str]]:
    """Logs that were joined may each have their own columns."""
    for lines in blocks:
        if "#" not in "".join(lines):
            yield lines
            continue
        headers = (row for row, line in enumerate(lines) if HEADER in line)
        for start, end in pairwise(sorted({0, *headers, len(lines)})):
            yield lines[start:end]


def _not_a_log(source: Source, is_empty: bool) -> str:
    if is_empty:
        return f"{source.name}: is empty. Leave it out."
    return (
        f"{source.name}: has no readable line. Replay reads common and combined logs, those of "
        "ALB and CloudFront, and API Gateway's as one JSON object a line, with ip, requestTime, "
        "httpMethod and path."
    )
