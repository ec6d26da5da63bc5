"""The top of a page: the way back, the languages, and for a guest the way in."""

from urllib.parse import urlencode
from xml.etree.ElementTree import Element

from tierline.pages.markup import tag
from tierline.pages.reader import Reader
from tierline.pages.wording import WORDINGS


def top_bar(reader: Reader, offers_sign_in: bool = False) -> Element:
    parts = [way_back(reader, "quiet back"), _languages(reader)]
    if offers_sign_in:
        url = reader.links.to_sign_in()
        parts.append(tag("a", reader.words.sign_in, href=url, class_="button plain"))
    return tag("header", *parts, class_="top")


def way_back(reader: Reader, style: str) -> Element:
    if reader.return_to:
        return tag("a", reader.words.go_back, href=reader.return_to, class_=style)
    return tag("button", reader.words.go_back, class_=style, data_back=True, hidden=True)


def _languages(reader: Reader) -> Element:
    links = [
        tag(
            "a",
            words.language_name,
            href="?" + urlencode({**reader.query, "lang": words.language}),
            lang=words.language,
            class_="quiet",
            aria_current="true" if words.language == reader.words.language else False,
        )
        for words in WORDINGS.values()
    ]
    return tag("nav", *links, class_="languages")
