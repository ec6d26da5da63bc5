"""The setting TIERLINE: the limiter that it describes, and the system check of it."""

import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from typing import Any

from asgiref.sync import async_to_sync
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.utils.module_loading import import_string

from tierline.adapters.front import Front
from tierline.adapters.hosted import host_plan_for
from tierline.django.users import user_of
from tierline.errors import PolicyError, SettingsError, TierlineError
from tierline.limiter import Limiter
from tierline.policy import load_policy
from tierline.stores.memory import MemoryStore
from tierline.stores.opener import check_url

_FOR_THE_LIMITER = ("store", "plan_for", "clock", "on_decision", "on_notice")
_FOR_THE_FRONT = ("identify", "account", "webhooks", "limit_page", "allowed_origins")
_FUNCTIONS = ("plan_for", "clock", "on_decision", "on_notice", "identify")
_OURS = "tierline.django.QuotaMiddleware"
_AUTHENTICATION = "django.contrib.auth.middleware.AuthenticationMiddleware"

_front: Front | None = None
_making = threading.RLock()


def limiter() -> Limiter:
    """The one that the middleware uses. It is made again when a test overrides TIERLINE."""
    return front().limiter


def front() -> Front:
    """Raises ImproperlyConfigured."""
    global _front
    with _making:
        try:
            _front = _front or _new_front()
        except TierlineError as error:
            raise ImproperlyConfigured(str(error)) from error
        return _front


def _new_front() -> Front:
    options = _options()
    _check_order(options)
    made = Limiter.from_file(options["policy"], **_among(options, _FOR_THE_LIMITER))
    host_plan_for(made, call_here)
    options["identify"] = partial(call_here, options.get("identify") or user_of)
    return Front(made, **_among(options, _FOR_THE_FRONT))


def call_here(function: Callable[..., object], argument: object) -> Any:
    """A coroutine's queries too then run on this thread, and so in its transaction."""
    answer = function(argument)
    return async_to_sync(_result_of)(answer) if inspect.isawaitable(answer) else answer


async def _result_of(answer: Awaitable[object]) -> object:
    return await answer


def _options() -> dict[str, Any]:
    """With functions in place of dotted paths. Raises SettingsError."""
    given = getattr(settings, "TIERLINE", None)
    if not (isinstance(given, Mapping) and isinstance(given.get("policy"), str | os.PathLike)):
        example = 'TIERLINE = {"policy": BASE_DIR / "tierline.toml"}'
        raise SettingsError(f'TIERLINE["policy"] must name the policy file, as in {example}.')
    known = ("policy", *_FOR_THE_LIMITER, *_FOR_THE_FRONT)
    for name in given.keys() - known:
        near = get_close_matches(str(name).lower(), known, 1)
        fix = f"Did you mean {near[0]!r}?" if near else f"It takes {', '.join(known)}."
        raise SettingsError(f"TIERLINE has no option {name!r}. {fix}")
    if not isinstance(given.get("store"), str | None):
        raise SettingsError('TIERLINE["store"] must be a URL, such as "sqlite:///tierline.db".')
    functions = _among(given, _FUNCTIONS)
    return {**given, **{name: _function(name, value) for name, value in functions.items()}}


def _function(name: str, value: object) -> object:
    try:
        function = import_string(value) if isinstance(value, str) else value
    except ImportError as error:
        raise SettingsError(f'TIERLINE["{name}"] cannot be imported: {error}') from error
    if not callable(function):
        raise SettingsError(f'TIERLINE["{name}"] must be a function, or the dotted path of one.')
    return function


def _among(options: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: options[name] for name in names if options.get(name) is not None}


def _check_order(options: Mapping[str, Any]) -> None:
    listed = list(settings.MIDDLEWARE or ())
    inside_ours = listed[listed.index(_OURS) :] if _OURS in listed else []
    if _AUTHENTICATION in inside_ours and not options.get("identify"):
        raise SettingsError(
            f"In MIDDLEWARE, put {_OURS} after AuthenticationMiddleware, or everyone is a guest."
        )


def _check_settings(**_arguments: object) -> list[checks.CheckMessage]:
    """It opens no store, since a build runs it too."""
    found: list[checks.CheckMessage] = []
    try:
        _check_options()
    except TierlineError as error:
        found.append(checks.Error(str(error), obj="TIERLINE", id="tierline.E001"))
    if not is_in_middleware(import_string(_OURS)):
        message = f"No request is counted, because MIDDLEWARE lacks {_OURS}."
        found.append(checks.Warning(message, obj="TIERLINE", id="tierline.W001"))
    return found


def _check_options() -> None:
    options = _options()
    _check_order(options)
    if url := options.get("store"):
        check_url(url)
    try:
        policy = load_policy(options["policy"])
    except PolicyError as error:
        raise PolicyError(f'TIERLINE["policy"]: {error}') from error
    Front(Limiter(policy, MemoryStore()), **_among(options, _FOR_THE_FRONT))


def is_in_middleware(kind: type) -> bool:
    """A subclass counts."""
    for path in settings.MIDDLEWARE or ():
        with suppress(ImportError, TypeError):  # Django reports the first; a function is no class
            if issubclass(import_string(path), kind):
                return True
    return False


def flush() -> None:
    if _front:
        _front.limiter.flush()


def _forget_the_limiter(setting: str, **_arguments: object) -> None:
    global _front
    if setting == "TIERLINE":
        _front = None


checks.register(_check_settings, "tierline")
setting_changed.connect(_forget_the_limiter)
