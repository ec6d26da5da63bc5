"""Users' text, on its way to an owner's eyes."""


def printable(text: str) -> str:
    """Spells out control characters, which could rewrite the screen."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
