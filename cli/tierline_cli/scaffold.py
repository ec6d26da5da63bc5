"""An owner's project: tierline's own files, with the demo exchanged for a backend of theirs."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import tierline
from tierline.errors import TierlineError
from tierline_cli import project
from tierline_cli.http_api_template import for_http_api

_STARTER = Path(__file__).with_name("starter")
_HTTP_API_STARTER = Path(__file__).with_name("starter_http_api")
_BACKEND = Path("backend.yaml")
_ENTRIES = Path("entries.yaml")
_README = Path("README.md")
_FOR_REST_ONLY = ("events/authorizer-", "examples/existing-api/", "functions/authorizer/")
_SHIPPED = (
    "events",
    "examples/existing-api",
    "functions",
    "layers/core/Makefile",
    "layers/core/requirements.txt",
    "layers/policy",
    "samconfig.toml",
    "web/tierline-client",
    "web/tierline.d.ts",
    "web/tierline.js",
)
_DEMO_CODE = Path("functions/demo_api")
# A parameter, condition, resource or output with "Demo" in its name, and the comment above it.
_DEMO_ENTRY = re.compile(r"^(?:  #.*\n)*  (\w*Demo\w*):.*\n(?:\n*   .*\n)*(\n?)", re.MULTILINE)
# An existing stack gains no public route by an update. A new project starts with them.
_ACCOUNT_ROUTES_OFF = re.compile(r'^(  AccountRoutes:\n.*\n    Default: )"false"', re.MULTILINE)
_MAX_NAMED = 5


def project_files(http_api: bool = False) -> dict[Path, bytes]:
    """The same for every owner and folder, so that git can merge one release with the next."""
    shipped = project.shipped()
    files = dict(_read(_STARTER, Path()))
    backend = _text(files.pop(_BACKEND))
    template = _without_demo(_text((shipped / project.TEMPLATE).read_bytes()), backend)
    files[project.TEMPLATE] = _ACCOUNT_ROUTES_OFF.sub(r'\1"true"', template).encode()
    files.update(_read(Path(tierline.__file__).parent, Path("layers/core/tierline")))
    for name in _SHIPPED:
        files.update(_read(shipped / name, Path(name)))
    files[project.POLICY] = _with_address_blocks(_text(files[project.POLICY])).encode()
    files[project.RELEASE] = f"{tierline.__version__}\n".encode()
    if http_api:
        files = _for_http_api(files)
    return {path: files[path] for path in sorted(files) if not path.is_relative_to(_DEMO_CODE)}


def _for_http_api(files: Mapping[Path, bytes]) -> dict[Path, bytes]:
    kept = {path: files[path] for path in files if not path.as_posix().startswith(_FOR_REST_ONLY)}
    kept.update(_read(_HTTP_API_STARTER, Path()))
    parts = (_text(kept.pop(name)) for name in (project.TEMPLATE, _BACKEND, _ENTRIES))
    kept[project.TEMPLATE] = for_http_api(*parts).encode()
    kept[_README] = kept[_README].replace(b"tierline init", b"tierline init --http-api")
    return kept


def write_project(folder: Path, files: Mapping[Path, bytes]) -> None:
    """Writes all of the files or none, and never over anything."""
    made: list[Path] = []
    try:
        _refuse_clashes(folder, files)
        for path, content in files.items():
            _create(folder / path, content, made)
    except BaseException as error:
        for path in reversed(made):
            with suppress(OSError):
                path.rmdir() if path.is_dir() else path.unlink()
        if isinstance(error, OSError):
            place = error.filename or folder
            raise TierlineError(f"Cannot write {place}: {error.strerror}.") from None
        raise


def _refuse_clashes(folder: Path, files: Mapping[Path, bytes]) -> None:
    folders = {folder / parent for path in files for parent in path.parents}
    taken = [folder / path for path in files if _is_taken(folder / path)]
    taken += (path for path in sorted(folders) if _is_taken(path) and not path.is_dir())
    if taken:
        more = f" and {len(taken) - _MAX_NAMED} more" if len(taken) > _MAX_NAMED else ""
        raise TierlineError(
            f"Nothing was written, because it would overwrite "
            f"{', '.join(map(str, taken[:_MAX_NAMED]))}{more}. Name a new folder."
        )


def _is_taken(path: Path) -> bool:
    return path.is_symlink() or path.exists()


def _create(file: Path, content: bytes, made: list[Path]) -> None:
    for folder in reversed(file.parents):
        if not folder.is_dir():
            folder.mkdir()
            made.append(folder)
    with file.open("xb") as stream:
        made.append(file)
        stream.write(content)


def _read(source: Path, target: Path) -> Iterator[tuple[Path, bytes]]:
    if not source.is_dir():
        yield target, source.read_bytes()
        return
    for child in source.iterdir():
        if child.name != "__pycache__":
            yield from _read(child, target / child.name)


def _text(content: bytes) -> str:
    return content.decode().replace("\r\n", "\n")  # git on Windows may have changed the line ends


def _with_address_blocks(policy: str) -> str:
    """So that stopping a scraper does not have to wait for a deployment."""
    return policy.replace("# blocks = false              # true: ", f"{'blocks = true':30}# ")


def _without_demo(template: str, backend: str) -> str:
    def replacement(entry: re.Match[str]) -> str:
        ends_a_section = not template.startswith(" ", entry.end())
        return backend if entry[1] == "DemoApi" else entry[2] if ends_a_section else ""

    return _DEMO_ENTRY.sub(replacement, template)
