"""Every language says the same things."""

from string import Formatter

import pytest

from tierline.pages.wording import languages


def outline(words):
    """Its keys, with the placeholders of each sentence."""
    if isinstance(words, str):
        return {name for _, name, _, _ in Formatter().parse(words) if name}
    entries = words.items() if isinstance(words, dict) else enumerate(words)
    return {key: outline(value) for key, value in entries}


@pytest.mark.parametrize("code", sorted(set(languages()) - {"en"}))
def test_a_language_has_the_keys_and_the_placeholders_of_english(code):
    assert outline(languages()[code]) == outline(languages()["en"])
