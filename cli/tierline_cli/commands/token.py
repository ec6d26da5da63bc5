import sys

import click

from tierline.errors import RemoteError, SettingsError
from tierline.identity.callers import MAX_USER_ID, USER, user_id
from tierline.identity.claims import Refused
from tierline.identity.signatures import sign_token
from tierline.identity.tokens import MAX_TOKEN_LENGTH, TokenReader, bearer_token
from tierline.policy.rates import parse_duration
from tierline.runtime.clock import SECOND
from tierline.runtime.secrets import find_secret
from tierline_cli import options
from tierline_cli.output import print_fields, print_json


@click.command()
@click.argument("user", required=False)
@click.option(
    "--explain", is_flag=True, help="Say what the policy makes of the token on standard input."
)
@click.option(
    "--expires-in", "lifetime", default="1h", metavar="SPAN", help="Such as 15m; 1h by default."
)
@options.policy_option
@options.store_option
@options.json_option
def token(user: str | None, explain: bool, lifetime: str, as_json: bool) -> None:
    """Print a signed token for USER, or explain why one is refused."""
    if explain == (user is not None):
        raise click.UsageError("Give a USER, or --explain with a token on standard input.")
    if user is None:
        _explain(as_json)
    else:
        _sign(user, lifetime, as_json)


def _explain(as_json: bool) -> None:
    reader = TokenReader(options.chosen_policy().tokens, find_secret("jwt"))
    try:
        signed_in = reader.check(_given_token(), options.now())
    except Refused as refusal:
        if as_json:
            print_json({"accepted": False, "reason": str(refusal)})
        else:
            print_fields([("Token", "refused"), ("Why", str(refusal))])
        raise SystemExit(1) from None
    if as_json:
        print_json({"accepted": True, "user": signed_in.user, "claims": signed_in.claims})
    else:
        claims = ((f"claim_{name}", value) for name, value in signed_in.claims.items())
        print_fields([("Token", "accepted"), ("User", signed_in.user or ""), *claims])


def _given_token() -> str:
    if sys.stdin.isatty():
        click.echo("Paste the token, then press Enter and Ctrl-D.", err=True)
    given = sys.stdin.buffer.read(2 * MAX_TOKEN_LENGTH)
    if not (text := given.decode("utf-8-sig", "replace").strip()):
        raise click.UsageError("Standard input is empty. Pipe the token in.")
    return bearer_token(text) or text


def _sign(user: str, lifetime: str, as_json: bool) -> None:
    if user_id(user) is None:
        raise click.BadParameter(f"Give 1 to {MAX_USER_ID} characters.", param_hint="USER")
    if user.startswith(USER):
        click.echo(f"Warning: USER is the id alone, so this one begins with {USER!r}.", err=True)
    try:
        span = parse_duration(lifetime)
    except ValueError as fix:
        raise click.BadParameter(str(fix), param_hint="--expires-in") from None
    policy, now = options.chosen_policy().tokens, options.now()
    if policy.jwks_url:
        raise SettingsError("The policy sets tokens.jwks_url, so only that issuer can sign tokens.")
    signed = sign_token({policy.user_claim: user}, policy, _secret(now), now, span)
    if as_json:
        print_json({"token": signed, "user": user, "expires": (now + span) // SECOND})
    else:
        click.echo(signed)


def _secret(now: int) -> str:
    if (secret := find_secret("jwt")) is None:
        raise SettingsError(
            "There is no secret to sign with. Set TIERLINE_JWT_SECRET or TIERLINE_JWT_SECRET_ARN, "
            "or load the settings that `tierline dev` prints."
        )
    if (value := secret.get(now)) is None:
        raise RemoteError("The JWT secret could not be read.")
    return value
