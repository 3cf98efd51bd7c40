"""`noisegraph init`."""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from noisegraph.core.errors import InputError


def init(path: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("config.yaml")) -> None:
    """Write a commented config to start from."""
    try:
        with path.open("xb") as file:
            file.write(files("noisegraph.cli").joinpath("starter.yaml").read_bytes())
    except FileExistsError:
        raise InputError(f"{path} already exists. Name another file, as in: noisegraph init other.yaml") from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    typer.echo(f"Wrote {path}. Run it with: noisegraph run -c {shlex.quote(str(path))}")
