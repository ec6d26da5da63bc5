import shlex
from pathlib import Path

import click

from tierline_cli import project
from tierline_cli.output import print_fields, printable
from tierline_cli.scaffold import project_files, write_files


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path, readable=False))
@click.option("--http-api", is_flag=True, help="An HTTP API with @protect, and no authorizer.")
def init(folder: Path, http_api: bool) -> None:
    """Write a SAM project of your own into DIR. No file is ever overwritten."""
    write_files(folder, project_files(http_api))
    click.echo(f"Wrote a SAM project. Next:\n\n  cd {printable(shlex.quote(str(folder)))}\n")
    print_fields(
        [
            ("Keep", 'git init && git add -A && git commit -m "Start" && git branch tierline'),
            ("Policy", project.POLICY.as_posix()),
            ("Your API", "functions/backend/app.py, or see Backend in template.yaml"),
            ("Try", "tierline dev"),
            ("Deploy", "sam build && sam deploy --guided"),
        ]
    )
    click.echo("\nThe branch is how you take a newer tierline: see README.md.")
