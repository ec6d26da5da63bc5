"""The template's functions, and loading one into this process."""

import runpy
import sys
import time
import traceback
import uuid
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tierline.errors import SettingsError, TierlineError
from tierline_cli.template import Template

Event = dict[str, Any]


class Function:
    """A handler, called with a context like Lambda's."""

    def __init__(self, name: str, properties: dict[str, Any], root: Path) -> None:
        self._name = name
        self._timeout = properties.get("Timeout", 3)
        self._handler = _load(name, properties, root)

    def __call__(self, event: Event) -> Any:
        deadline = time.monotonic() + self._timeout
        context = SimpleNamespace(
            function_name=self._name,
            function_version="$LATEST",
            memory_limit_in_mb=512,
            invoked_function_arn=f"arn:aws:lambda:us-east-1:123456789012:function:{self._name}",
            aws_request_id=str(uuid.uuid4()),
            get_remaining_time_in_millis=lambda: int((deadline - time.monotonic()) * 1000),
        )
        return self._handler(event, context)


def functions_in(template: Template) -> dict[str, dict[str, Any]]:
    """Each function's properties, with the template's globals filled in."""
    shared = template.resolve(template.source.get("Globals", {}).get("Function", {}))
    return {
        name: shared | own | {"Environment": {"Variables": variables(shared) | variables(own)}}
        for name, own in template.resources("AWS::Serverless::Function").items()
    }


def layer_folders(template: Template, function: dict[str, Any], root: Path) -> list[Path]:
    """Where the function's layers have their modules, before a build or after one."""
    layers = template.resources("AWS::Serverless::LayerVersion")
    sources = (layers.get(str(name), {}).get("ContentUri") for name in function.get("Layers", []))
    folders = [root / source for source in sources if isinstance(source, str)]
    return [place for folder in reversed(folders) for place in (folder / "python", folder)]


def variables(properties: dict[str, Any]) -> dict[str, str]:
    declared = properties.get("Environment", {}).get("Variables", {})
    return {name: str(value) for name, value in declared.items()}


def _load(name: str, properties: dict[str, Any], root: Path) -> Callable[[Event, object], Any]:
    folder = root / properties.get("CodeUri", ".")
    module, _, function = properties.get("Handler", "").rpartition(".")
    file = folder / f"{module.replace('.', '/')}.py"
    if not file.is_file():
        raise SettingsError(f"{name}: there is no {file}. `tierline dev` runs Python functions.")
    sys.path.insert(0, str(folder))
    try:
        handler: Callable[[Event, object], Any] | None = runpy.run_path(str(file)).get(function)
    except TierlineError:
        raise
    except Exception as error:  # noqa: BLE001 (the owner's code can raise anything)
        raise TierlineError(f"{name} could not be loaded: {_explained(error, file)}") from None
    if handler is None:
        raise SettingsError(f"{name}: {file} has no function {function}. Check its Handler.")
    return handler


def _explained(error: Exception, file: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    line = next((f", line {frame.lineno}" for frame in frames if frame.filename == str(file)), "")
    is_missing = isinstance(error, ModuleNotFoundError)
    fix = " Install it beside tierline, with pip." if is_missing else ""
    return f"{file}{line}: {type(error).__name__}: {error}.{fix}"
