"""`noisegraph list` and `noisegraph manifest`."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from noisegraph.cli.options import PluginConfig


class Listing(StrEnum):
    methods = "methods"
    datasets = "datasets"
    backbones = "backbones"
    noise = "noise"
    samplers = "samplers"


def list_components(
    table: Annotated[Listing, typer.Argument(case_sensitive=False)],
    config: PluginConfig = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """List the methods, datasets, backbones, noise types or samplers."""
    import rich.table
    from rich.text import Text

    from noisegraph.config import load_plugins_of
    from noisegraph.core.registry import COMPONENTS

    load_plugins_of(config)
    components = next(found for kind, found in COMPONENTS.items() if table.startswith(kind)).values()
    if as_json:
        typer.echo(json.dumps([{"name": c.name, "summary": c.summary, **c.traits} for c in components], indent=2))
        return
    grid = rich.table.Table.grid(rich.table.Column(style="bold", no_wrap=True), "", padding=(0, 2))
    for component in components:
        grid.add_row(Text(component.name), Text(component.summary))
    rich.print(grid)


def manifest(config: PluginConfig = None) -> None:
    """Print every component, setting and rule as one JSON document."""
    from noisegraph.config import load_plugins_of
    from noisegraph.config.manifest import manifest

    load_plugins_of(config)
    typer.echo(json.dumps(manifest(), indent=2))
