"""A card with a bar for each quota."""

from xml.etree.ElementTree import Element

from tierline.accounts.usage import QuotaUsage, Usage
from tierline.customer.page.view import View, fact
from tierline.pages.markup import tag

_LOW_FROM = 0.8  # of the limit


def quotas_section(view: View, usage: Usage) -> Element:
    """A named quota that the plan lacks is left out, unless credits stand in for it."""
    cards = [_card(view, None, usage)]
    for name, quota in usage.quotas.items():
        if quota.limit != 0 or quota.credits or quota.used:
            cards.append(_card(view, name, quota))
    return tag("section", tag("h2", view.words.usage), tag("ul", *cards, class_="quotas"))


def _card(view: View, name: str | None, quota: QuotaUsage) -> Element:
    words, unit = view.words, view.reader.words.counting(view.policy, name).requests[1]
    title = unit[:1].upper() + unit[1:]
    state, label = _state(view, quota)
    heading = tag("header", tag("h3", title), tag("span", label, class_="badge") if label else None)
    of = words.used_of.format(limit=view.number(quota.limit)) if quota.limit else words.used
    figure = tag("p", tag("strong", view.number(quota.used)), f" {of}", class_="figure")
    bar = tag("progress", value=str(quota.used), max=str(quota.limit), aria_label=title)
    facts = tag("dl", *_facts(view, quota))
    return tag("li", heading, figure, bar if quota.limit else None, facts, class_=f"card {state}")


def _state(view: View, quota: QuotaUsage) -> tuple[str, str]:
    """A class for its colour, and the same in words."""
    words = view.words
    if quota.limit is None:
        return "", words.no_limit
    if quota.credits > 0:
        return "", "" if quota.remaining else words.on_credits
    if quota.limit == 0:
        return "", words.not_in_plan
    if not quota.remaining:
        return "out", words.used_up
    return ("low", words.running_low) if quota.used >= quota.limit * _LOW_FROM else ("", "")


def _facts(view: View, quota: QuotaUsage) -> list[Element]:
    words, facts = view.words, []
    if quota.limit:
        facts.append(fact(words.left, view.number(quota.remaining or 0)))
    if quota.limit and quota.granted:
        facts.append(fact(words.granted, view.number(quota.granted)))
    if quota.credits:
        name = words.credits if quota.credits > 0 else words.debt
        facts.append(fact(name, view.number(abs(quota.credits))))
    if quota.limit != 0:
        facts.append(fact(words.renews, view.time(quota.reset)))
    return facts
