"""The list of keys, the form for a new one, and the two dialogs."""

from xml.etree.ElementTree import Element

from tierline.accounts.api_keys import MAX_KEYS, KeyInfo
from tierline.accounts.arguments import MAX_NAME
from tierline.customer.page.view import View, fact
from tierline.pages.markup import tag


def keys_withheld(view: View, why: str) -> Element:
    return tag("section", tag("h2", view.words.keys), tag("p", why, class_="about"))


def keys_section(view: View, header: str, keys: list[KeyInfo], is_blocked: bool) -> Element:
    words = view.words
    if is_blocked:
        adding = tag("p", words.none_while_blocked, class_="muted")
    elif len(keys) >= MAX_KEYS:
        adding = tag("p", words.no_room.format(count=MAX_KEYS), class_="muted")
    else:
        adding = _form(view)
    rows = [_row(view, key) for key in reversed(keys)]
    listing = tag("ul", *rows) if rows else tag("p", words.no_keys, class_="muted")
    parts = [
        tag("h2", words.keys, id="keys-title", tabindex="-1"),
        tag("p", words.about_keys, tag("code", header), ".", class_="about"),
        tag("noscript", tag("p", words.needs_script, class_="notice")),
        _messages({"revoked": words.revoked, "stale": words.stale}, _failures(view)),
        tag("div", adding, listing, id="key-list", class_="card"),
    ]
    return tag("section", tag("div", *parts, id="keys"), _new_key(view), _revoking(view))


def _form(view: View) -> Element:
    words = view.words
    name = tag(
        "input",
        id="key-name",
        name="name",
        maxlength=str(MAX_NAME),
        placeholder=words.name_example,
        autocomplete="off",
    )
    field = tag("div", name, tag("button", words.create, class_="button"), class_="field")
    return tag("form", tag("label", words.key_name, for_="key-name"), field)


def _row(view: View, key: KeyInfo) -> Element:
    words = view.words
    name = tag("strong", tag("bdi", key.name or words.unnamed))
    last_used = view.day(key.last_used.timestamp()) if key.last_used else words.never_used
    facts = [
        fact(words.expires, view.day(key.until.timestamp())) if key.until else None,
        fact(words.created, view.day(key.created.timestamp())) if key.created else None,
        fact(words.last_used, last_used),
    ]
    revoke = _button(words.revoke, "confirm", "plain")
    revoke.set("aria-label", f"{words.revoke} {key.name or key.hint}")
    label = tag("p", name, tag("code", key.hint), class_="key-name")
    return tag("li", label, tag("dl", *facts), revoke, class_="key", data_key=key.id)


def _new_key(view: View) -> Element:
    words = view.words
    parts = [
        tag("p", tag("code", translate="no"), class_="which"),
        _actions(_button(words.copy, "copy"), _button(words.done, "close", "plain")),
        _messages({"copied": words.copied, "selected": words.copy_by_hand}, {}),
    ]
    return _dialog("new-key", words.new_key, words.shown_once, parts)


def _revoking(view: View) -> Element:
    words = view.words
    parts = [
        tag("div", class_="which"),
        _messages({}, _failures(view)),
        _actions(
            _button(words.cancel, "close", "plain"), _button(words.revoke, "revoke", "danger")
        ),
    ]
    return _dialog("revoke", words.confirm_revoke, words.revoke_warning, parts)


def _dialog(name: str, title: str, about: str, parts: list[Element]) -> Element:
    return tag(
        "dialog",
        tag("h2", title, id=f"{name}-title"),
        tag("p", about, id=f"{name}-about", class_="about"),
        *parts,
        id=name,
        class_="card",
        aria_labelledby=f"{name}-title",
        aria_describedby=f"{name}-about",
    )


def _failures(view: View) -> dict[str, str]:
    words = view.words
    return {"signed-out": words.signed_out, "refused": words.refused, "failed": words.failed}


def _messages(news: dict[str, str], failures: dict[str, str]) -> Element:
    """The script shows one of them by its name."""
    lines = (
        tag("p", text, class_=style, data_message=name, hidden=True)
        for texts, style in ((news, "notice"), (failures, "notice bad"))
        for name, text in texts.items()
    )
    return tag("div", *lines, role="status")


def _actions(*buttons: Element) -> Element:
    return tag("div", *buttons, class_="actions")


def _button(label: str, action: str, style: str = "") -> Element:
    return tag("button", label, type="button", class_=f"button {style}", data_action=action)
