"""Users' text, on its way from their files and to an owner's eyes."""

from charset_normalizer import from_bytes

from tierline.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decoded(content: bytes) -> str:
    """A file's text. Raises InputError, with words that follow the file's name."""
    # With no sample to judge, an encoding only has to fit, and unusual text cannot mislead it.
    text = from_bytes(
        content, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if text is None:
        raise InputError("is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(text)


def printable(text: str) -> str:
    """Spells out control characters, which could rewrite the screen."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
