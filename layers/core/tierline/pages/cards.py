"""A card and a button for each plan and pack."""

from xml.etree.ElementTree import Element

from tierline.pages.markup import tag
from tierline.pages.offers import plans_shown
from tierline.pages.reader import Reader
from tierline.policy import FREE, Plan, Policy
from tierline.policy.model import Pack


class Cards:
    def __init__(self, policy: Policy, reader: Reader) -> None:
        self._policy = policy
        self._reader = reader
        self._words = reader.words

    def of_plans(self, steps: list[Plan]) -> Element:
        """Only the `steps` get a button, and the first of them stands out."""
        cards = (self._plan(plan, steps) for plan in plans_shown(self._policy, self._reader.plan))
        return tag("section", tag("h2", self._words.plans), tag("ul", *cards, class_="plans"))

    def of_packs(self, packs: list[Pack]) -> Element:
        cards = tag("ul", *map(self._pack, packs), class_="plans")
        heading = [tag("h2", self._words.packs), tag("p", self._words.about_packs)]
        return tag("section", *heading, cards, class_="packs")

    def plan_button(self, plan: Plan, style: str) -> Element:
        words = self._words
        label = (
            words.sign_up if plan.name == FREE else words.choose.format(plan=words.name_of(plan))
        )
        return tag("a", label, href=self._reader.links.to_plan(plan), class_=style)

    def pack_button(self, pack: Pack, style: str) -> Element:
        words = self._words.counting(self._policy, pack.quota)
        label = words.buy.format(amount=words.amount(pack.units))
        return tag("a", label, href=self._reader.links.to_pack(pack), class_=style)

    def _plan(self, plan: Plan, steps: list[Plan]) -> Element:
        words = self._words.counting(self._policy)
        is_next, is_current = plan in steps[:1], plan == self._reader.plan
        label = words.current if is_current else words.suggested if is_next else ""
        badge = tag("span", label, class_="badge") if label else None
        figure = "∞" if plan.quota is None else words.number(plan.quota)
        unit = words.unlimited if plan.quota is None else words.unit_of(plan)
        terms = [words.counting(self._policy, name).quota_of(plan, name) for name in plan.quotas]
        if plan.burst:
            terms.append(words.pace(plan.burst))
        style = "button" if is_next else "button plain"
        parts = [
            tag("header", tag("h3", words.name_of(plan)), badge),
            _quantity(figure, unit),
            *(tag("p", line, class_="terms") for line in terms),
            tag("p", words.price_of(plan), class_="price"),
            self.plan_button(plan, style) if plan in steps else None,
        ]
        return tag("li", *parts, class_="card next" if is_next else "card")

    def _pack(self, pack: Pack) -> Element:
        words = self._words.counting(self._policy, pack.quota)
        price = pack.price.in_language(words.language)
        parts = [
            _quantity(words.number(pack.units), words.requests[pack.units != 1]),
            tag("p", price, class_="price") if price else None,
            self.pack_button(pack, "button plain"),
        ]
        return tag("li", *parts, class_="card")


def _quantity(figure: str, unit: str) -> Element:
    return tag("p", tag("strong", figure), tag("span", f" {unit}"), class_="quota")
