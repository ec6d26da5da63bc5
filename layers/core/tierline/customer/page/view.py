"""What every part of the page is drawn with."""

from datetime import datetime
from typing import NamedTuple
from xml.etree.ElementTree import Element

from tierline.customer.page.wording import BY_LANGUAGE, AccountWording
from tierline.pages.markup import tag
from tierline.pages.reader import Reader
from tierline.policy import Policy


class View(NamedTuple):
    policy: Policy
    reader: Reader

    @property
    def words(self) -> AccountWording:
        return BY_LANGUAGE[self.reader.words.language]

    def number(self, count: int) -> str:
        return self.reader.words.number(count)

    def time(self, seconds: float) -> Element:
        """In the owner's time zone, until the script puts it in the customer's."""
        return self._moment(seconds, "%Y-%m-%d %H:%M %Z", is_day=False)

    def day(self, seconds: float) -> Element:
        return self._moment(seconds, "%Y-%m-%d", is_day=True)

    def _moment(self, seconds: float, form: str, is_day: bool) -> Element:
        moment = datetime.fromtimestamp(seconds, self.policy.calendar.zone)
        return tag("time", moment.strftime(form), datetime=moment.isoformat(), data_day=is_day)


def fact(name: str, value: Element | str) -> Element:
    """One entry of a `dl`."""
    return tag("div", tag("dt", name), tag("dd", value))
