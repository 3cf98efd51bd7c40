"""A progress bar on a terminal or in a notebook, and nothing anywhere else."""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console, RenderableType

console = Console(stderr=True)
"""Everything that is not a result goes through here, so that messages appear above the bar."""

ON_TICK: list[Callable[[], None]] = []
"""Functions for `tick` to call. A progress bar adds one that draws it again."""

_FRAME_SECONDS = 0.1


def tick() -> None:
    """Keep any progress bar up to date. Code that waits for workers calls this several times a second.

    Rich could do it from a thread of its own, but a process with a second thread cannot safely fork workers.
    """
    for callback in ON_TICK:
        callback()


@contextmanager
def progress_bar(total: int, unit: str = "runs", shown: bool = True) -> Iterator[Callable[[], None]]:
    """Show a bar during the block, which gets a function to call whenever one of `total` is done."""
    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn(f"{unit} in"),
        progress.TimeElapsedColumn(),
        progress.TextColumn("and about"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("to go"),
        console=console,
        disable=not (shown and total and (console.is_terminal or console.is_jupyter)),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=3600,
    )
    task, next_frame = bar.add_task("", total=total), 0.0

    def redraw() -> None:
        nonlocal next_frame
        if time.monotonic() >= next_frame:
            refresh()
            next_frame = time.monotonic() + _FRAME_SECONDS

    def advance() -> None:
        bar.advance(task)
        redraw()

    if bar.disable:
        yield lambda: None
        return
    with _in_notebook(bar) if console.is_jupyter else _in_terminal(bar) as refresh:
        ON_TICK.append(redraw)
        try:
            yield advance
        finally:
            ON_TICK.remove(redraw)


@contextmanager
def _in_terminal(bar: progress.Progress) -> Iterator[Callable[[], None]]:
    with bar:
        yield bar.refresh


@contextmanager
def _in_notebook(bar: progress.Progress) -> Iterator[Callable[[], None]]:
    """One output that is replaced in place. Rich's own live display would need ipywidgets."""
    from IPython.display import HTML, DisplayHandle

    output = DisplayHandle()
    output.display(HTML(as_html(bar)))
    try:
        yield lambda: output.update(HTML(as_html(bar)))
    finally:
        output.update(HTML(""))


def as_html(content: RenderableType) -> str:
    """What a terminal would show, for a notebook. Some notebooks give `pre` a proportional font, so one is named."""
    page = Console(file=io.StringIO(), record=True, width=110, color_system="truecolor", force_jupyter=False)
    page.print(content)
    style = "font-family:Menlo,Consolas,monospace;line-height:normal;white-space:pre;overflow-x:auto"
    return page.export_html(code_format=f'<pre style="{style}">{{code}}</pre>', inline_styles=True)
