from dataclasses import asdict
from datetime import timedelta

import click

from tierline.accounts import arguments
from tierline.accounts.api_keys import NewKey
from tierline.accounts.changes import Change
from tierline.accounts.key_import import KeyImport
from tierline.errors import InputError, NotFoundError, PolicyError
from tierline.identity.api_keys import digest_of, is_well_formed
from tierline.identity.callers import key_id_of
from tierline_cli import options
from tierline_cli.case import (
    Case,
    about_a_caller,
    changes_a_caller,
    may_end,
    read_span,
    reason_option,
    shared_options,
)
from tierline_cli.key_file import read_keys
from tierline_cli.key_import import import_keys
from tierline_cli.output import print_fields, print_json, printable
from tierline_cli.standing import print_keys

_REVOKE_THE_UNSEEN = "If `tierline key list` shows a new key, revoke it: nobody has seen it."


@click.group()
def key() -> None:
    """Create, list, find, rotate, revoke and import API keys."""


@key.command()
@changes_a_caller
@click.option("--name", default="", metavar="TEXT", help="What the key is for.")
@may_end
def create(
    caller: str, name: str, span: timedelta | None, until: str | None, reason: str, as_json: bool
) -> None:
    """Make a key that counts as CALLER, and show it this once."""
    case = Case()
    ends = case.end(span, until)
    with case.changing(reason, _REVOKE_THE_UNSEEN) as signature:
        made = case.accounts.create_key(caller, name, ends, **signature)
    _show_once(made, as_json)


@key.command("list")
@about_a_caller
def list_keys(caller: str, as_json: bool) -> None:
    """Show CALLER's live keys, oldest first."""
    case = Case()
    keys = case.accounts.keys(caller)
    if as_json:
        print_json({"keys": [each.as_json() for each in keys]})
        return
    click.echo(f"{printable(caller)} has {len(keys) or 'no'} live key{'s' * (len(keys) != 1)}.")
    print_keys(keys, case.zone)


@key.command()
@shared_options
def find(as_json: bool) -> None:
    """Name the account and the id of the key on standard input."""
    case = Case()
    secret = options.credential_on_stdin("key")
    if not (is_well_formed(secret) or _takes_imported_keys(case)):
        raise InputError("That is no API key, or it is mistyped or cut short.")
    caller = case.accounts.owner_of_key(secret)
    keys = case.accounts.keys(caller) if caller else []
    found = next((each for each in keys if each.id == key_id_of(digest_of(secret))), None)
    if not (caller and found):
        raise NotFoundError("That key is not live in this store. It has ended, or is another's.")
    if as_json:
        print_json({"caller": caller, **found.as_json()})
    else:
        print_fields([("Caller", caller)])
        print_keys([found], case.zone)


@key.command()
@changes_a_caller
@click.argument("key_id", metavar="ID")
def revoke(caller: str, key_id: str, reason: str, as_json: bool) -> None:
    """End one of CALLER's keys, from its next request."""
    case = Case()
    with case.changing(reason) as signature:
        case.accounts.revoke_key(caller, key_id, **signature)
    if as_json:
        print_json({"id": key_id, "revoked": True})
    else:
        click.echo(f"The key {key_id} is revoked.")


@key.command()
@changes_a_caller
@click.argument("key_id", metavar="ID")
@click.option(
    "--overlap",
    default="24h",
    metavar="SPAN",
    callback=read_span,
    help="How long the old key goes on working: 24h by default, and 0 ends it at once.",
)
def rotate(caller: str, key_id: str, overlap: timedelta, reason: str, as_json: bool) -> None:
    """Replace one of CALLER's keys with a new one of the same name."""
    case = Case()
    with case.changing(reason, _REVOKE_THE_UNSEEN) as signature:
        made = case.accounts.rotate_key(caller, key_id, overlap, **signature)
    _show_once(made, as_json)
    if not as_json:
        old = "works until the overlap is over" if overlap else "has ended"
        click.echo(f"The old key {key_id} {old}.")


@key.command("import")
@click.argument("file")
@click.option("--dry-run", is_flag=True, help="Check every line, and store nothing.")
@reason_option
@shared_options
def import_(file: str, dry_run: bool, reason: str, as_json: bool) -> None:
    """Bring in the keys that another system made.

    FILE is CSV, or - for standard input. Its columns are caller, either key or sha256, and
    optionally name and until. Every line is checked before one is stored. It can be run again.
    """
    case = Case()
    if not _takes_imported_keys(case):
        raise PolicyError("The policy takes no imported keys. Set imported = true under [keys].")
    with case.changing(arguments.words(reason, "reason", arguments.MAX_REASON)) as signature:
        change = Change.new(case.core.now(), **signature)
        entries = read_keys(file, case.policy, change)
        counts = import_keys(KeyImport(case.core, change), entries, dry_run)
    if as_json:
        print_json(
            {"imported": counts["new"], "present": counts["present"], "ended": counts["ended"]}
        )
        return
    print_fields(
        [
            ("Would be imported" if dry_run else "Imported", f"{counts['new']:,}"),
            ("There already", f"{counts['present']:,}"),
            ("Revoked or ended", f"{counts['ended']:,}"),
        ]
    )


def _takes_imported_keys(case: Case) -> bool:
    return bool(case.policy.keys and case.policy.keys.imported)


def _show_once(made: NewKey, as_json: bool) -> None:
    """It reads nothing from the store, so that no failure can cost the owner the key."""
    if as_json:
        print_json(asdict(made))
        return
    fields = (("Key", made.key), ("Id", made.id), ("Name", made.name))
    print_fields((name, value) for name, value in fields if value)
    click.echo("\nCopy the key now. Only its hash is stored, so it cannot be shown again.")
