from pathlib import Path

import click

from tierline.errors import SettingsError
from tierline_cli import project
from tierline_cli.scaffold import layer_files, write_files


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path, readable=False))
@click.option("--release", metavar="VERSION", help="Refuse unless this release is installed.")
def layer(folder: Path, release: str | None) -> None:
    """Write the installed library into DIR, for a Lambda layer. `sam build` runs this."""
    if release is not None and (mismatch := project.release_mismatch(release)):
        raise SettingsError(mismatch)
    write_files(folder, layer_files())
