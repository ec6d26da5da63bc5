"""Verifies a delivery, stores what it says, and chooses the answer."""

import logging
import pkgutil
from importlib import import_module
from typing import NamedTuple, cast

from tierline.accounts import changes
from tierline.accounts.editor import Editor
from tierline.accounts.purchases import record_payment
from tierline.errors import InputError, PolicyError, RemoteError, TierlineError
from tierline.identity.callers import Account
from tierline.limiter import Limiter
from tierline.payments import providers
from tierline.payments.delivery import (
    Change,
    Credits,
    Delivery,
    Provider,
    Rejected,
    Transfer,
    TrueCost,
)
from tierline.runtime.secrets import Secret, find_secret, setting_name

log = logging.getLogger("tierline")

MAX_BODY_BYTES = 1024 * 1024
_IGNORED = "Ignored: this event changes no plan and no credits."


class _WrongSecret(Rejected):
    """The signature does not match, through a mistake that the provider's module can name."""


class Reply(NamedTuple):
    status: int
    detail: str
    upgrades: int = 0
    needs_attention: bool = False  # someone may have paid and got nothing


class Receiver:
    def __init__(self, limiter: Limiter) -> None:
        self._limiter = limiter
        self._policy = limiter.policy
        self._retries = limiter.core.retries
        # An app's `plan_for` replaces the policy's source, and then prices decide nothing.
        source = self._policy.plan_source._replace(kind=limiter.core.plans.source_kind)
        self._policy_in_force = self._policy._replace(plan_source=source)
        self._secrets = {
            name: find_secret(name) for _, name, _ in pkgutil.iter_modules(providers.__path__)
        }
        self._providers = {
            name: cast(Provider, import_module(f"{providers.__name__}.{name}"))
            for name, secret in self._secrets.items()
            if secret
        }

    def knows(self, provider_name: str) -> bool:
        """With or without a secret."""
        return provider_name in self._secrets

    def receive(self, provider_name: str, delivery: Delivery, now: int) -> Reply:
        if not (secret := self._secrets.get(provider_name)):
            if provider_name in self._secrets:
                setting = setting_name(provider_name)
                log.warning("A %s webhook was refused: %s is not set.", provider_name, setting)
            return Reply(404, "There is no such provider, or it has no secret.")
        provider, is_genuine = self._providers[provider_name], False
        try:
            _verify(provider, secret, delivery, now)
            is_genuine = True
            reading = provider.read(delivery.json(), self._policy_in_force)
            upgrades = sum(self._apply(provider_name, each, now) for each in reading.changes)
            for transfer in reading.transfers:
                self._transfer(provider_name, transfer, now)
        except (Rejected, InputError) as rejection:
            log.warning("A %s webhook was refused: %s", provider_name, rejection)
            is_owners = is_genuine or isinstance(rejection, _WrongSecret)  # and no stranger's doing
            return Reply(400, str(rejection), needs_attention=is_owners)
        except PolicyError as error:  # the provider sends it again, by when the policy may have it
            log.error("A %s webhook has to wait: %s", provider_name, error)
            return Reply(503, f"The event has to wait: {error}", needs_attention=True)
        except TierlineError as error:
            log.error("A %s webhook could not be stored: %s", provider_name, error)
            return Reply(503, "The event could not be stored. Send it again.")
        if reading.warning:
            log.warning("%s", reading.warning)
            return Reply(200, reading.warning, upgrades, needs_attention=True)
        return Reply(
            200, "Accepted." if reading.changes or reading.transfers else _IGNORED, upgrades
        )

    def _apply(self, provider: str, change: Change, now: int) -> bool:
        """True for an upgrade."""
        editor, account = Editor(self._limiter.core), Account(change.kind, change.user)
        entitlement, source = change.word, change.source
        if entitlement and self._policy.plan_source.kind == "builtin":
            made = changes.Change.new(now, f"webhook:{provider}")
            return self._retries.run(
                lambda: editor.record_event(account, source, entitlement, made)
            )
        self._retries.run(lambda: editor.drop_terms(account, now))
        return False

    def _transfer(self, provider: str, transfer: Transfer, now: int) -> None:
        limiter, by = self._limiter, f"webhook:{provider}"
        if isinstance(transfer, TrueCost):
            limiter.settle(transfer.receipt, transfer.units)
        elif isinstance(transfer, Credits):
            accounts = limiter.accounts
            move = accounts.remove_credits if transfer.units < 0 else accounts.add_credits
            move(transfer.account.name, abs(transfer.units), transfer.id, transfer.quota, by=by)
        else:
            made = changes.Change.new(now, by)
            self._retries.run(lambda: record_payment(Editor(limiter.core), transfer, made))


def _verify(provider: Provider, secret: Secret, delivery: Delivery, now: int) -> None:
    if len(delivery.body) > MAX_BODY_BYTES:
        raise Rejected("The body is over 1 MB.")

    def signed_by(value: str) -> bool:
        # During a rotation the value holds the old secret and the new, with a space between.
        return any(provider.is_signed(delivery, each, now) for each in value.split())

    if (value := secret.get(now, signed_by)) is None:
        raise RemoteError("its secret could not be read")
    if signed_by(value):
        return
    explain = getattr(provider, "explain_mismatch", lambda *_: "")
    if mistake := next(filter(None, (explain(delivery, each) for each in value.split())), ""):
        raise _WrongSecret(f"The signature does not match. {mistake}")
    raise Rejected("The signature does not match.")
