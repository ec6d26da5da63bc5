import click

from tierline.errors import PolicyError, RemoteError, SettingsError
from tierline.identity.api_keys import is_well_formed
from tierline.identity.callers import MAX_USER_ID, USER, user_id
from tierline.identity.claims import Refused
from tierline.identity.signatures import sign_token
from tierline.identity.tokens import TokenReader
from tierline.policy.rates import parse_duration
from tierline.runtime.clock import SECOND
from tierline.runtime.secrets import find_secret
from tierline_cli import options
from tierline_cli.output import print_fields, print_json, warn


@click.command()
@click.argument("user", required=False)
@click.option("--org", metavar="ID", help="Sign USER in as a member of this organisation.")
@click.option(
    "--claim", "more", metavar="NAME=TEXT", multiple=True, help="One more claim, such as a role."
)
@click.option(
    "--explain", is_flag=True, help="Say what the policy makes of the token on standard input."
)
@click.option(
    "--expires-in", "lifetime", default="1h", metavar="SPAN", help="Such as 15m; 1h by default."
)
@options.policy_option
@options.store_option
@options.json_option
def token(
    user: str | None,
    org: str | None,
    more: tuple[str, ...],
    explain: bool,
    lifetime: str,
    as_json: bool,
) -> None:
    """Print a signed token for USER, or explain why one is refused."""
    if explain == (user is not None) or (explain and (org is not None or more)):
        raise click.UsageError("Give a USER, or --explain alone with a token on standard input.")
    if user is None:
        _explain(as_json)
    else:
        _sign(user, org, _read_claims(more), lifetime, as_json)


def _explain(as_json: bool) -> None:
    policy, given = options.chosen_policy().tokens, options.credential_on_stdin("token")
    try:
        if is_well_formed(given):
            raise Refused("key", "It is an API key. `tierline key find` says whose it is.")
        signed_in = TokenReader(policy, find_secret("jwt")).check(given, options.now())
    except Refused as refusal:
        if as_json:
            print_json({"accepted": False, "reason": str(refusal)})
        else:
            print_fields([("Token", "refused"), ("Why", str(refusal))])
        raise SystemExit(1) from None
    account = signed_in.account
    assert account  # an accepted token has a user
    org = account.id if account.kind == "org" else None
    if as_json:
        who = {"user": signed_in.user} | ({"org": org} if policy.org_claim else {})
        print_json({"accepted": True, **who, "claims": signed_in.claims})
        return
    fields = [("Token", "accepted"), ("User", signed_in.user or "")]
    if policy.org_claim:
        fields.append(("Organisation", org or f"none, as it has no id in {policy.org_claim}"))
        fields.append(("Counted as", account.name))
    print_fields([*fields, *((f"claim_{name}", text) for name, text in signed_in.claims.items())])


def _read_claims(pairs: tuple[str, ...]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if pair.find("=") < 1]:
        message = f"{wrong[0]!r:.40} is no claim. Write one such as org_role=admin."
        raise click.BadParameter(message, param_hint="--claim")
    return dict(pair.split("=", 1) for pair in pairs)


def _check_id(id: str, hint: str, prefix: str) -> None:
    if user_id(id) is None:
        raise click.BadParameter(f"Give 1 to {MAX_USER_ID} characters.", param_hint=hint)
    if id.startswith(prefix):
        warn(f"{hint} is the id alone, so this one begins with {prefix!r}.")


def _sign(user: str, org: str | None, more: dict[str, str], lifetime: str, as_json: bool) -> None:
    _check_id(user, "USER", USER)
    try:
        span = parse_duration(lifetime)
    except ValueError as fix:
        raise click.BadParameter(str(fix), param_hint="--expires-in") from None
    policy, now = options.chosen_policy().tokens, options.now()
    if policy.jwks_url:
        raise SettingsError("The policy sets tokens.jwks_url, so only that issuer can sign tokens.")
    claims, member = more | {policy.user_claim: user}, {}
    if org is not None:
        _check_id(org, "--org", "org:")
        if not policy.org_claim:
            raise PolicyError('The policy has no organisations. Set tokens.org_claim = "org_id".')
        claims[policy.org_claim], member = org, {"org": org}
    signed = sign_token(claims, policy, _secret(now), now, span)
    if as_json:
        print_json({"token": signed, "user": user, **member, "expires": (now + span) // SECOND})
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
