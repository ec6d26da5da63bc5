"""An owner's project: tierline's own files, with the demo exchanged for a backend of theirs."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import tierline
from tierline.errors import TierlineError
from tierline_cli import project
from tierline_cli.sections import sections_in, with_sections

_STARTER = Path(__file__).with_name("starter")
_HTTP_API_STARTER = Path(__file__).with_name("starter_http_api")
_README = Path("README.md")
_SHIPPED = (
    "events",
    "examples/existing-api",
    "functions",
    "layers/policy/Makefile",
    "samconfig.toml",
    "web/tierline-client",
    "web/tierline.d.ts",
    "web/tierline.js",
)
_FOR_THE_DEMO = ("functions/demo_api/",)
_FOR_REST_ONLY = ("events/authorizer-", "examples/existing-api/", "functions/authorizer/")
_MAX_NAMED = 5


def project_files(http_api: bool = False) -> dict[Path, bytes]:
    """The same for every owner and folder, so that git can merge one release with the next."""
    shipped = project.shipped()
    files = {path: data for name in _SHIPPED for path, data in _read(shipped / name, Path(name))}
    starters = (_STARTER, _HTTP_API_STARTER) if http_api else (_STARTER,)
    for starter in starters:
        files.update(_read(starter, Path()))
    files[project.TEMPLATE] = _varied(shipped / project.TEMPLATE, starters)
    files[_README] = _varied(_STARTER / _README, starters)
    files[project.RELEASE] = f"{tierline.__version__}\n".encode()
    left_out = _FOR_THE_DEMO + _FOR_REST_ONLY if http_api else _FOR_THE_DEMO
    return {path: files[path] for path in sorted(files) if not path.as_posix().startswith(left_out)}


def layer_files() -> dict[Path, bytes]:
    """The installed library as a Lambda layer holds it, and the list of what it needs there."""
    pins = (project.shipped() / "layers/core/requirements.txt").read_bytes()
    library = _read(Path(tierline.__file__).parent, Path("python/tierline"))
    return {Path("requirements.txt"): pins, **dict(library)}


def write_files(folder: Path, files: Mapping[Path, bytes]) -> None:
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


def _varied(file: Path, starters: Iterable[Path]) -> bytes:
    """The file, with the marked sections that its namesakes in these folders have for it."""
    sections: dict[str, str] = {}
    for starter in starters:
        sections |= sections_in((starter / file.name).read_text("utf-8"))
    return with_sections(file.read_text("utf-8"), sections).encode()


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
