"""Recognises each line's format, and keeps count of the lines that have none."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, pairwise
from typing import Any, NamedTuple, Protocol

from tierline.errors import TierlineError
from tierline_cli.replay.logs import web_server
from tierline_cli.replay.logs.cloudfront import HEADER, CloudFront
from tierline_cli.replay.logs.entries import MARGIN, Entries, blanks
from tierline_cli.replay.logs.json_lines import JsonLines
from tierline_cli.replay.logs.load_balancer import LoadBalancer
from tierline_cli.replay.logs.source import Source
from tierline_cli.replay.logs.web_server import WebServer

EXAMPLES_KEPT = 5

_EXAMPLE_LENGTH = 100
_DIAGNOSED_LENGTH = 300
_NO_REQUEST = re.compile(rf"{MARGIN}(#|[\[\]]?$)")  # a comment, a blank or an array's bracket


class Format(Protocol):
    def parse(self, lines: Sequence[str]) -> Entries: ...


class Unreadable(NamedTuple):
    file: str
    line: int
    text: str


class Reader:
    def __init__(self, wants_forwarded: bool, named: Mapping[str, str]) -> None:
        self._wants_forwarded = wants_forwarded
        self._wants_users = named.get("user") != ""
        self.json = JsonLines(named)
        self._formats: list[Format] = [WebServer(wants_forwarded), LoadBalancer(), self.json]
        self.skipped = 0
        self.examples: list[Unreadable] = []
        self.address_lists = 0  # lines with a forwarded list in place of an address

    def read(self, source: Source) -> Iterator[Entries]:
        self._expect(CloudFront(self._wants_forwarded))
        number, is_log = 1, False
        first_unread: Unreadable | None = None
        for lines in _cut_at_headers(source.blocks()):
            if lines[0].lstrip().startswith(HEADER):
                self._expect(self._described_by(lines[0], source))
            entries, unread = self._parse(lines)
            self.skipped += len(unread)
            if unread and not first_unread:
                first_unread = Unreadable(source.name, number + unread[0], lines[unread[0]])
            for row in unread[: EXAMPLES_KEPT - len(self.examples)]:
                text = lines[row][:_EXAMPLE_LENGTH]
                self.examples.append(Unreadable(source.name, number + row, text))
            number += len(lines)
            if entries.times:
                is_log = True
                entries = self._with_lists_split(entries)
                yield (
                    entries if self._wants_users else entries._replace(users=blanks(entries.times))
                )
        if not is_log:
            raise TierlineError(f"{source.name}: {self._why_no_log(first_unread)}")

    def _with_lists_split(self, entries: Entries) -> Entries:
        """The last of a list stands for the connection, so the policy decides whom to believe."""
        if "," not in "".join(entries.addresses):
            return entries
        addresses, forwarded = list(entries.addresses), list(entries.forwarded)
        for row, logged in enumerate(entries.addresses):
            if "," in logged:
                addresses[row], forwarded[row] = logged.rpartition(",")[2].strip(), logged
                self.address_lists += 1
        return entries._replace(addresses=addresses, forwarded=forwarded)

    def _why_no_log(self, first: Unreadable | None) -> str:
        if first is None:
            return "is empty, or has only comments. Leave it out."
        text = first.text[:_DIAGNOSED_LENGTH]
        if fields := self.json.lacks(first.text):
            flaw = (
                f"lacks a readable {', '.join(fields)}. If the log has other keys, name each like "
                f"this: --field {fields[0]}=KEY"
            )
        elif text.lstrip().startswith("{"):
            flaw = "is not one whole JSON object. To put one on each line, use: jq -c . FILE"
        else:
            parts = "; ".join(web_server.lacks(text)) or "a valid time, or the usual order"
            flaw = (
                "is no JSON object, nor from ALB or CloudFront. For a common or combined log, it "
                f"lacks {parts}"
            )
        return f"has no readable line. Line {first.line} {flaw}. The line is: {text}"

    def _parse(self, lines: list[str]) -> tuple[Entries, list[int]]:
        """The readable lines' entries, and the positions of the unreadable ones."""
        entries = self._formats[0].parse(lines)
        if min(entries.times) >= 0:
            return entries, []

        columns: list[list[Any]] = [list(column) for column in entries]
        failed = (row for row, at in enumerate(entries.times) if at < 0)
        unread = [row for row in failed if not _NO_REQUEST.match(lines[row])]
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
