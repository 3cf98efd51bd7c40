"""`noisegraph audit`."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer
from typer import Option


def _example(folder: Path | None) -> None:
    if folder is not None:
        from noisegraph.auditing.example import write_example

        edges, nodes, features, _ = (shlex.quote(str(path)) for path in write_example(folder))
        files = f"--edges {edges} --nodes {nodes} --features {features}"
        typer.echo(f"Wrote an example to {folder}. Audit it with:\nnoisegraph audit {files} --label section -o audit")
        raise typer.Exit


def audit(
    edges: Annotated[Path, Option(help="The edges: CSV, TSV, Parquet, xlsx, JSON or NumPy.")],
    nodes: Annotated[Path, Option(help="The table of nodes, with their ids and labels.")],
    label: Annotated[str, Option(metavar="COLUMN", help="The column with the labels. Blank means unlabelled.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the results.")] = Path("audit"),
    id: Annotated[
        str | None, Option(metavar="COLUMN", help="The column with the ids.", show_default="the one the edges name")
    ] = None,
    features: Annotated[Path | None, Option(help="Further features: a table, JSON, .npy or .npz.")] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column that is not to be a feature. Repeatable.")
    ] = None,
    method: Annotated[
        str | None, Option(help="Any method; all but sieve are cross-validated.", show_default="sieve")
    ] = None,
    config: Annotated[
        Path | None, Option("--config", "-c", help="A YAML config with the method's settings or plug-ins.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="Seeds the folds and the weights.", show_default="42")] = None,
    threads: Annotated[int, Option(min=1, help="Threads to compute on.")] = 1,
    example: Annotated[
        Path | None,
        Option(
            metavar="FOLDER", callback=_example, is_eager=True, help="Write a small graph to try this on, and stop."
        ),
    ] = None,
) -> None:
    """Find the labels in your own graph that are likely to be wrong."""
    from rich.console import Console

    from noisegraph import auditing
    from noisegraph.auditing.terminal import overview
    from noisegraph.core.allocator import tune_allocator

    tune_allocator()
    with redirect_stdout(sys.stderr):  # Standard output is for results, whatever a plug-in prints.
        result = auditing.audit(
            edges=edges,
            nodes=nodes,
            features=features,
            label=label,
            id=id,
            ignore=ignore or (),
            method=method,
            config=config,
            seed=seed,
            threads=threads,
            output=output,
        )
    Console(highlight=False).print(overview(result))
    typer.echo(f"Wrote suspects.csv, predictions.csv and summary.json. Open {output / 'report.html'}", err=True)
