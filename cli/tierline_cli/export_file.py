"""An export as JSON Lines: a heading, a line for each record, and a checksum of all those lines."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from tierline.errors import InputError
from tierline.stores import Record, json_form

FORMAT = 1
MAX_LINE = 4 * 1024 * 1024  # bytes; ten times the largest record

_START = b'{"tierline":"export"'
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def write_export(file: Path, records: Iterable[Record], now: int) -> int:
    """The file is readable by its owner alone, and takes the place of another only when whole."""
    if file == Path("-"):
        raise InputError("An export cannot go to standard output. Name a file.")
    if file.exists() and not _may_replace(file):
        raise InputError(f"{file} is no export, so it was left alone. Name another file.")
    file = file.resolve()  # so that a link stays one
    if not file.parent.is_dir():
        raise InputError(f"There is no folder {file.parent}.")
    descriptor, unfinished = tempfile.mkstemp(".part", f".{file.name}.", file.parent)
    try:
        with os.fdopen(descriptor, "wb") as out:
            count = _write_lines(out, records, now)
            out.flush()
            os.fsync(descriptor)
        if not count and _has_records(file):
            raise InputError(
                f"The store is empty, so {file} was left alone. Check the store's URL."
            )
        Path(unfinished).replace(file)
    finally:
        Path(unfinished).unlink(missing_ok=True)
    return count


def read_export(source: IO[bytes]) -> Iterator[Record]:
    """Raises InputError at the end of one that is cut short or altered, so read it all first."""
    lines, digest = _lines(source), hashlib.sha256()
    if b'"tierline"' not in (heading := next(lines, b"")):
        raise InputError("The file is no export. If it is a packed one, unpack it first.")
    digest.update(heading)
    try:
        if json.loads(heading)["format"] > FORMAT:
            raise InputError("The file was written by a later release. Upgrade tierline.")
        for count, line in enumerate(lines):
            if "sha256" in (fields := json.loads(line)):
                if fields != {"records": count, "sha256": digest.hexdigest()} or next(lines, None):
                    raise InputError("The file has been altered since it was exported.")
                return
            digest.update(line)
            value = json_form.value_from(fields["value"])
            yield Record(str(fields["key"]), value, fields["expires"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError("The file is cut short or altered: one line is no record.") from None
    raise InputError("The file is cut short: it lacks its last line. Export it again.")


def _write_lines(out: IO[bytes], records: Iterable[Record], now: int) -> int:
    digest, count = hashlib.sha256(), 0

    def write(fields: json_form.Fields) -> None:
        digest.update(line := json_form.compact(fields).encode())
        out.write(line + b"\n")

    write({"tierline": "export", "format": FORMAT, "at": now})
    for name, value, expires in records:
        write({"key": name, "expires": expires, "value": json_form.fields_of(value)})
        count += 1
    write({"records": count, "sha256": digest.hexdigest()})
    return count


def _lines(source: IO[bytes]) -> Iterator[bytes]:
    """Without what an editor or a transfer adds to a text file."""
    while line := source.readline(MAX_LINE):
        if line := line.removeprefix(_BYTE_ORDER_MARK).strip():
            yield line


def _may_replace(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as old:
        return old.read(len(_START)) in (b"", _START)


def _has_records(file: Path) -> bool:
    if not file.exists():
        return False
    with file.open("rb") as old:
        return any(line.startswith(b'{"key"') for line in _lines(old))
