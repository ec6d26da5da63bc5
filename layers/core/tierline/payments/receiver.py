"""Verifies a delivery, stores what it says, and chooses the answer."""

import logging
from typing import Any, NamedTuple

from tierline.errors import InputError, PolicyError, RemoteError, SettingsError, TierlineError
from tierline.limiter import Limiter
from tierline.payments import registry
from tierline.payments.api import Api
from tierline.payments.bookkeeper import Bookkeeper
from tierline.payments.delivery import Delivery, Provider, Reading, Rejected
from tierline.payments.on_record import OnRecord
from tierline.policy import Policy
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
        core, entries = limiter.core, registry.installed()
        self._secrets = {name: find_secret(name) for name in entries}
        self._providers: dict[str, Any] = {
            name: registry.load(entries[name]) for name, secret in self._secrets.items() if secret
        }
        self._apis = {
            name: Api(name, provider.API, core.now, take_turn=OnRecord(core, name).take_turn)
            for name, provider in self._providers.items()
            if hasattr(provider, "fetch")
        }

    def knows(self, provider_name: str) -> bool:
        """Without a secret, the path of any but these two may be one of the app's own webhooks."""
        return provider_name in self._providers or provider_name in ("stripe", "standard")

    def receive(self, provider_name: str, delivery: Delivery, now: int) -> Reply:
        if not (secret := self._secrets.get(provider_name)):
            if provider_name in self._secrets:
                setting = setting_name(provider_name)
                log.warning("A webhook from %s was refused: %s is not set.", provider_name, setting)
            return Reply(404, "There is no such provider, or it has no secret.")
        bookkeeper, is_genuine = Bookkeeper(self._limiter, provider_name), False
        try:
            _verify(self._providers[provider_name], secret, delivery, now)
            is_genuine = True
            reading = self._read(provider_name, delivery, bookkeeper.policy)
            outcome = bookkeeper.store(reading, now)
        except (Rejected, InputError) as rejection:
            log.warning("A webhook from %s was refused: %s", provider_name, rejection)
            is_owners = is_genuine or isinstance(rejection, _WrongSecret)  # and no stranger's doing
            return Reply(400, str(rejection), needs_attention=is_owners)
        except PolicyError as error:  # the provider sends it again, by when the policy may have it
            log.error("A webhook from %s has to wait: %s", provider_name, error)
            return Reply(503, f"The event has to wait: {error}", needs_attention=True)
        except TierlineError as error:
            log.error("A webhook from %s could not be stored: %s", provider_name, error)
            is_owners = isinstance(error, SettingsError)
            return Reply(503, "The event could not be stored. Send it again.", 0, is_owners)
        if outcome.warning:
            log.warning("%s", outcome.warning)
            return Reply(200, outcome.warning, outcome.upgrades, needs_attention=True)
        return Reply(200, "Accepted." if outcome.is_ours else _IGNORED, outcome.upgrades)

    def _read(self, name: str, delivery: Delivery, policy: Policy) -> Reading:
        provider = self._providers[name]
        reading: Reading = (
            provider.fetch(delivery, self._apis[name], OnRecord(self._limiter.core, name))
            if name in self._apis
            else provider.read(delivery.json(), policy)
        )
        return reading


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
