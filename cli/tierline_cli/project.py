"""Finding the SAM project's files: the owner's own, or the ones that tierline ships."""

from pathlib import Path

from tierline import __version__

TEMPLATE = Path("template.yaml")
POLICY = Path("layers/policy/tierline.toml")
RELEASE = Path("layers/core/tierline-version")  # the one that the project's layer is built from
_SIGNS = (RELEASE, Path("functions/authorizer"), Path("layers/core/tierline"))  # that it is ours


def shipped() -> Path:
    """A wheel carries a copy of the checkout's files. An editable install uses the checkout."""
    package = Path(__file__).resolve().parent
    return package / "project" if (package / "project").is_dir() else package.parents[1]


def current() -> Path:
    """The project that this folder is in, or else the shipped one."""
    roots = (
        folder
        for folder in (Path.cwd(), *Path.cwd().parents)
        if (folder / TEMPLATE).is_file() and any((folder / sign).exists() for sign in _SIGNS)
    )
    return next(roots, shipped())


def own_policy() -> Path | None:
    """The policy in this folder, or in the project that it is in."""
    places = [POLICY, Path(POLICY.name)]
    if Path.cwd().is_relative_to(root := current()):
        places += [root / place for place in places]
    return next((place for place in places if place.is_file()), None)


def release_warning(policy: Path) -> str | None:
    """If this is an owner's project's policy, and another tierline will read it once deployed."""
    root = current()
    if (root / "cli/tierline_cli").is_dir() or root == shipped():
        return None
    if policy.resolve() != (root / POLICY).resolve():
        return None
    pin = root / RELEASE
    return release_mismatch(
        pin.read_text("utf-8", "replace") if pin.is_file() else "1.1 or earlier"
    )


def release_mismatch(pinned: str) -> str | None:
    """`pinned` is the file's text, as any editor may have saved it."""
    if (pinned := pinned.removeprefix("\ufeff").strip()) == __version__:
        return None
    return (
        f"The project is for tierline {pinned:.20}, but {__version__} is installed. Install that "
        'release, or upgrade the project as "Take a newer tierline" in its README says.'
    )
