"""Finding the SAM project's files: the owner's own, or the ones that tierline ships."""

from pathlib import Path

TEMPLATE = Path("template.yaml")
POLICY = Path("layers/policy/tierline.toml")
RELEASE = Path(".tierline-version")  # of the tierline that wrote the project
_SIGNS = (Path("functions/authorizer"), Path("layers/core/tierline"))  # that a project is ours


def shipped() -> Path:
    """A wheel carries a copy of the checkout's files. An editable install uses the checkout."""
    package = Path(__file__).resolve().parent
    return package / "project" if (package / "project").is_dir() else package.parents[1]


def current() -> Path:
    """The project that this folder is in, or else the shipped one."""
    roots = (
        folder
        for folder in (Path.cwd(), *Path.cwd().parents)
        if (folder / TEMPLATE).is_file() and any((folder / sign).is_dir() for sign in _SIGNS)
    )
    return next(roots, shipped())


def own_policy() -> Path | None:
    """The policy in this folder, or in the project that it is in."""
    places = [POLICY, Path(POLICY.name)]
    if Path.cwd().is_relative_to(root := current()):
        places += [root / place for place in places]
    return next((place for place in places if place.is_file()), None)


def release_of(policy: Path) -> str | None:
    """The tierline that will read this policy once deployed, if it is in an owner's project."""
    root = current()
    if (root / "cli/tierline_cli").is_dir() or root == shipped():
        return None
    if policy.resolve() != (root / POLICY).resolve():
        return None
    record = root / RELEASE
    return record.read_text("utf-8-sig", "replace").strip() if record.is_file() else "1.0.0"
