"""Finds the providers: the modules in `providers`, and the installed plug-ins."""

import pkgutil
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from tierline.errors import SettingsError
from tierline.payments import providers

GROUP = "tierline.providers"


def installed() -> dict[str, EntryPoint]:
    """By name, and not yet imported. A plug-in replaces a built-in provider of its name."""
    names = (name for _, name, _ in pkgutil.iter_modules(providers.__path__))
    own = [EntryPoint(name, f"{providers.__name__}.{name}", GROUP) for name in names]
    return {each.name: each for each in (*own, *entry_points(group=GROUP))}


def load(entry: EntryPoint) -> Any:
    """It meets `delivery.Provider`."""
    about = f"The payment provider {entry.name}, in {entry.value},"
    try:
        provider = entry.load()
    except (ImportError, AttributeError) as error:
        raise SettingsError(
            f"{about} could not be loaded: {error}. All that it needs is in tierline.payments."
        ) from error
    reads = hasattr(provider, "read") or (hasattr(provider, "fetch") and hasattr(provider, "API"))
    if not (reads and hasattr(provider, "is_signed")):
        raise SettingsError(f"{about} needs is_signed, and either read, or fetch and API.")
    return provider
