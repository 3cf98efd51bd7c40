"""`noisegraph compare`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from noisegraph.cli.options import Assignments, ConfigFile, EvalOnly, NoCheckpoint, Threads, Workers


def compare(
    methods: Annotated[
        list[str] | None,
        Option("--methods", "-m", help="As in -m standard nrgnn.", show_default="standard cr_gnn nrgnn"),
    ] = None,
    more_methods: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="METHOD")] = None,
    config: ConfigFile = Path("config.yaml"),
    run_id: Annotated[int, Option("--run-id", "-r", min=1, help="Picks the split and the noise draw.")] = 1,
    checkpoint_dir: Annotated[Path, Option(help="The folder for states and logs.")] = Path("checkpoints"),
    assignments: Assignments = None,
    no_checkpoint: NoCheckpoint = False,
    eval_only: EvalOnly = False,
    workers: Workers = None,
    threads: Threads = 1,
) -> None:
    """Run several methods on one noise draw, and show their scores side by side."""
    from noisegraph.core.garbage import gc_frozen

    with gc_frozen():
        import rich

        from noisegraph.config import parse_overrides
        from noisegraph.sweep import comparison

    typed = (name for word in (*(methods or ()), *(more_methods or ())) for name in word.split(","))
    compared = comparison.compare(
        config,
        [name for name in typed if name.strip()] or comparison.DEFAULT_METHODS,
        run_id,
        checkpoint_dir=checkpoint_dir,
        no_checkpoint=no_checkpoint,
        eval_only=eval_only,
        overrides=parse_overrides(assignments or ()),
        workers=workers,
        threads=threads,
    )
    rich.print(compared)
    raise typer.Exit(1 if compared.failed else 0)
