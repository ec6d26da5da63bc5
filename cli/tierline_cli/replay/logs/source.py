"""The lines of a file or of standard input, however they are compressed and encoded."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import webencodings

from tierline.errors import TierlineError

STDIN = "-"
MAX_LINE = 1024 * 1024  # characters; servers refuse requests far smaller

_BLOCK = 64 * 1024  # small enough for its columns to stay in the processor's cache
_GZIP = b"\x1f\x8b"
_ARRAY = re.compile(r"\s*+\[\s*+\{(?!.*\},?\n)")  # unless it has an object on each line
_OTHER_ARCHIVES = {
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"PK\3\4": "zip",
}


class Source:
    def __init__(self, file: str) -> None:
        self._file = file
        self.name = "standard input" if file == STDIN else file
        is_file = file != STDIN and Path(file).is_file()
        self.size = Path(file).stat().st_size if is_file else None
        self.position = 0  # in the same bytes as `size`

    def blocks(self) -> Iterator[list[str]]:
        try:
            with click.open_file(self._file, "rb") as stream:
                texts, _ = webencodings.iter_decode(self._unpacked(stream), "utf-8")
                yield from self._split(texts)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            state = "cut off" if isinstance(error, EOFError) else "damaged"
            raise TierlineError(
                f"{self.name}: the gzip archive is {state}. Fetch it again, or replay what is "
                "left of it by piping it through zcat."
            ) from None
        except OSError as error:
            raise TierlineError(f"{self.name}: cannot be read ({error.strerror}).") from None

    def _unpacked(self, stream: Any) -> Iterator[bytes]:
        content: Any = io.BufferedReader(stream, _BLOCK)
        for _ in range(2):  # some log shippers compress twice
            if content.peek(2).startswith(_GZIP):
                content = gzip.GzipFile(fileobj=content, mode="rb")
        for magic, archive in _OTHER_ARCHIVES.items():
            if content.peek(8).startswith(magic):
                raise TierlineError(f"{self.name}: is a {archive} archive. Unpack it first.")
        while block := content.read(_BLOCK):
            self.position = stream.tell() if self.size else 0
            yield block

    def _split(self, texts: Iterator[str]) -> Iterator[list[str]]:
        unfinished, count = "", 0
        for text in map(io.IncrementalNewlineDecoder(None, translate=True).decode, texts):
            if not count and _ARRAY.match(unfinished + text):
                raise TierlineError(
                    f"{self.name}: is a JSON array, and replay reads one object a line. "
                    "Pipe it in like this: jq -c '.[]' FILE | tierline replay"
                )
            *lines, unfinished = (unfinished + text).split("\n")
            count += len(lines)
            if len(unfinished) > MAX_LINE:
                raise TierlineError(
                    f"{self.name}: line {count + 1} is over 1 MB, the limit for a line. "
                    "A log has one request on each line. If rotation left NUL bytes there, pipe "
                    "it through: tr -d '\\000'"
                )
            if lines:
                yield lines
        if unfinished:
            yield [unfinished]
