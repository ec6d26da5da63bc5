"""The whole page: for a caller whose standing is known, or for one who was refused."""

from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element

from tierline.accounts.api_keys import KeyInfo
from tierline.accounts.entitlements import HAND
from tierline.accounts.usage import Usage
from tierline.customer.page.keys import keys_section, keys_withheld
from tierline.customer.page.quotas import quotas_section
from tierline.customer.page.view import View
from tierline.decision import Decision
from tierline.identity.callers import ADDRESS
from tierline.pages.cards import Cards
from tierline.pages.document import Page, asset, document
from tierline.pages.markup import tag
from tierline.pages.offers import packs_for, steps_up
from tierline.pages.top_bar import top_bar
from tierline.policy import FREE


def account_page(view: View, decision: Decision, usage: Usage, keys: list[KeyInfo] | None) -> Page:
    """`keys` is None for a caller who may not manage them."""
    policy, words = view.policy, view.words
    is_guest = usage.caller.startswith(ADDRESS)
    story = _for_a_guest(view, bool(decision.token_error)) if is_guest else _who(view, decision)
    if usage.blocked:
        story.append(_block(view, usage))
    hero = tag("section", tag("div", *story), _plan(view, usage), class_="hero")
    sections = [hero, quotas_section(view, usage)]
    if not (is_guest or usage.blocked) and (packs := packs_for(policy, policy.plans[usage.plan])):
        sections.append(Cards(policy, view.reader).of_packs(packs))
    if policy.keys and keys is not None:
        sections.append(keys_section(view, policy.keys.header, keys, usage.blocked))
    elif policy.keys:
        is_member = decision.org and not decision.key_id
        why = words.managers_only if is_member else words.sign_in_for_keys
        sections.append(keys_withheld(view, why))
    return _page(view, sections, is_signed_in=not is_guest)


def refusal_page(view: View, status: int) -> Page:
    """401 is for a key that is not live, 429 for a blocked address, and 503 for the store."""
    common = view.reader.words
    if status == 503:
        return _page(view, [_unavailable(view)])
    blocked = [tag("h1", common.blocked), tag("p", common.ask_support, class_="lead")]
    story = _for_a_guest(view, was_signed_in=True) if status == 401 else blocked
    return _page(view, [tag("section", tag("div", *story), class_="hero")])


def _page(view: View, sections: list[Element], is_signed_in: bool = False) -> Page:
    spare = tag("template", _unavailable(view), id="unavailable")  # for when no answer comes
    body = [top_bar(view.reader), tag("main", *sections, data_signed_in=is_signed_in), spare]
    style = asset("limit.css") + _own_asset("account.css")
    script = asset("common.js") + _own_asset("account.js")
    return document(view.reader.words.language, view.words.title, body, style, script)


def _who(view: View, decision: Decision) -> list[Element]:
    words = view.words
    sentence = words.member_of if decision.org else words.signed_in_as
    line = sentence.format(user=decision.user, org=decision.org)
    lead = words.with_a_key if decision.key_id else line
    return [tag("h1", words.title), tag("p", lead, class_="lead")]


def _for_a_guest(view: View, was_signed_in: bool) -> list[Element]:
    words, reader = view.words, view.reader
    return [
        tag("h1", words.guest_title),
        tag("p", words.signed_out if was_signed_in else words.guest, class_="lead"),
        tag("a", reader.words.sign_in, href=reader.links.to_sign_in(), class_="button"),
    ]


def _block(view: View, usage: Usage) -> Element:
    """The reason is the owner's own note, and is never shown."""
    common, ends = view.reader.words, usage.blocked_until
    until = tag("span", view.words.blocked_until, view.time(ends), ". ") if ends else None
    fact = tag("strong", f"{common.blocked}. ")
    return tag("p", fact, until, common.ask_support, class_="notice bad")


def _plan(view: View, usage: Usage) -> Element:
    policy, words, common = view.policy, view.words, view.reader.words
    plan = policy.plans[usage.plan]
    # Nobody pays the listed price for a plan that was given by hand, or to an address.
    is_given = usage.source == HAND or usage.caller.startswith(ADDRESS)
    lines = [] if is_given else [common.price_of(plan)]
    if plan.per_seat:
        seats = usage.seats or 1
        lines.append(words.seats[seats != 1].format(count=view.number(seats)))
    parts = [
        tag("h2", common.current),
        tag("p", tag("strong", common.name_of(plan)), class_="figure"),
        *(tag("p", line, class_="muted") for line in lines if line),
    ]
    if usage.source == HAND and usage.until:  # a subscription's moves on with each payment
        parts.append(tag("p", words.plan_ends, view.day(usage.until), class_="muted"))
    return tag("div", *parts, _next_step(view, usage), class_="card plan")


def _next_step(view: View, usage: Usage) -> Element | None:
    held = None if usage.limit is None else usage.limit - usage.granted
    steps = steps_up(view.policy, view.policy.plans[usage.plan], limit=held)
    if usage.blocked or not steps:
        return None
    style = "button plain" if steps[0].name == FREE else "button"  # beside a guest's "Sign in"
    common = view.reader.words.counting(view.policy)
    offer = " · ".join(filter(None, [common.quota_of(steps[0]), common.price_of(steps[0])]))
    button = Cards(view.policy, view.reader).plan_button(steps[0], style)
    return tag("div", button, tag("p", offer, class_="offer"))


def _unavailable(view: View) -> Element:
    words = view.words
    story = [
        tag("h1", words.unavailable_title),
        tag("p", words.unavailable, class_="lead"),
        tag("button", words.try_again, type="button", class_="button", data_action="reload"),
    ]
    return tag("section", tag("div", *story), class_="hero")


@cache
def _own_asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
