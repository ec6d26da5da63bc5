"""Every error that tierline raises on purpose."""


class TierlineError(Exception):
    """The base of them all. The message names the cause and, where there is one, the fix."""


class PolicyError(TierlineError):
    """The policy file is missing, unreadable or wrong."""


class SettingsError(TierlineError):
    """A setting, such as the store's URL, is missing or wrong."""


class InputError(TierlineError, ValueError):
    """A caller, a figure, a receipt or another argument is wrong. Nothing was changed."""


class NotFoundError(TierlineError, LookupError):
    """The account has no such key."""


class StoreError(TierlineError):
    """The store refused a call, and would refuse it again."""


class NoSuchTable(StoreError):
    """DynamoDB lacks one of the store's tables."""


class StoreForgets(StoreError):
    """The store could lose a lasting change, so none was made."""


class StoreUnavailable(StoreError):
    """The store did not answer. A write may or may not have landed."""


class StoreBusy(StoreError):
    """The store is up but turned this call away, as when it throttles."""


class ProcessFull(StoreBusy):
    """The store answers, but this process has more calls waiting than it can hold."""


class CallerTooFast(StoreBusy):
    """One caller's requests are more than their place in a queue, or their item, can take."""


class StoreContended(CallerTooFast):
    """The call lost a race for one item, to the same caller's other requests."""


class RemoteError(TierlineError):
    """A plan source, key set or secret could not be read."""


class RemoteUnavailable(RemoteError):
    """It failed as a whole, and not only for what was asked."""
