"""What an owner's own payment provider makes of an event."""

from tierline.accounts.entitlements import Entitlement

__all__ = ["Entitlement"]
