"""The top of a page: the way back, the languages, and for a guest the way in."""

from urllib.parse import urlencode
from xml.etree.ElementTree import Element

from tierline.pages.markup import tag
from tierline.pages.visit import Visit
from tierline.pages.wording import WORDINGS


def top_bar(visit: Visit, offers_sign_in: bool = False) -> Element:
    parts = [way_back(visit, "quiet back"), _languages(visit)]
    if offers_sign_in:
        url = visit.links.to_sign_in()
        parts.append(tag("a", visit.words.sign_in, href=url, class_="button plain"))
    return tag("header", *parts, class_="top")


def way_back(visit: Visit, style: str) -> Element:
    if visit.return_to:
        return tag("a", visit.words.go_back, href=visit.return_to, class_=style)
    return tag("button", visit.words.go_back, class_=style, data_back=True, hidden=True)


def _languages(visit: Visit) -> Element:
    links = [
        tag(
            "a",
            words.language_name,
            href="?" + urlencode({**visit.query, "lang": words.language}),
            lang=words.language,
            class_="quiet",
            aria_current="true" if words.language == visit.words.language else False,
        )
        for words in WORDINGS.values()
    ]
    return tag("nav", *links, class_="languages")
