"""`noisegraph study`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from noisegraph import study
from noisegraph.cli.options import Scheduler, Workers
from noisegraph.core.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Settle a claim in a record that anyone can verify.")

Record = Annotated[Path, Argument(help="The record's folder.")]
ReadRecord = Annotated[Path, Argument(help="The record's folder, or a zip file of it.")]
Base = Annotated[
    Path | None, Option(help="The folder that the plan's paths start from.", show_default="where it was sealed")
]


@contextmanager
def _intact() -> Iterator[None]:
    try:
        yield
    except study.BrokenRecordError as error:
        typer.echo(f"FAILED: {error}.", err=True)
        raise typer.Exit(1) from None


@app.command()
def seal(
    plan: Annotated[Path, Argument(help="The YAML plan.")],
    output: Annotated[Path, Option("--output", "-o", help="A new folder for the record.")],
) -> None:
    """Fix a plan with its code, data and hardware. Nothing is trained."""
    sealed = study.seal(plan, output)
    typer.echo(f"Plan hash: {sealed.plan_hash}\nHead: {sealed.head}")
    typer.echo(f"Sealed {sealed.runs:,} runs. Publish the head, then: noisegraph study run {output}", err=True)


@app.command()
def run(
    record: Record,
    workers: Workers = None,
    scheduler: Scheduler = None,
    base: Base = None,
    allow_code: Annotated[
        bool, Option("--allow-code", help="Run the commands and plug-ins of a record that was sealed elsewhere.")
    ] = False,
) -> None:
    """Run a sealed study to its verdict, or resume one that was interrupted."""
    with _intact():
        finished = study.run(record, workers=workers, scheduler=scheduler, base=base, allow_code=allow_code)
    typer.echo(repr(finished))
    raise typer.Exit(int(finished.failed))


@app.command()
def note(
    record: Record,
    text: Annotated[str | None, Argument(help="The note.")] = None,
    file: Annotated[Path | None, Option(exists=True, dir_okay=False, help="A UTF-8 file that holds the note.")] = None,
    kind: Annotated[str, Option(help="remark, deviation or reply.")] = "remark",
    author: Annotated[str, Option(help="Who wrote it.")] = "",
    material: Annotated[bool, Option("--material", help="The deviation could change a result.")] = False,
) -> None:
    """Append a remark, a deviation or an author's reply."""
    if (text is None) == (file is None):
        raise InputError("Give the note either as an argument or with --file.")
    try:
        text = file.read_text(encoding="utf-8-sig") if file else text
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it with the UTF-8 encoding.") from None
    with _intact():
        event = study.note(record, text or "", kind=kind, author=author, material=material)
    typer.echo(f"Added as event {event['n']}.\nHead: {event['hash']}")


@app.command()
def redact(
    record: Record,
    target: Annotated[str, Argument(help="An event's number, a text of the plan such as `question`, or a digest.")],
    reason: Annotated[str, Option(help="Why. It stays in the record.")],
) -> None:
    """Delete a text or file from a record, and log why. Earlier heads stay valid."""
    with _intact():
        event = study.redact(record, target, reason=reason)
    typer.echo(f"Redacted in event {event['n']}.\nHead: {event['hash']}")


@app.command()
def report(
    record: ReadRecord,
    format: Annotated[
        str | None, Option("--format", "-f", help="html, md, csv or json.", show_default="by the suffix of -o")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The file to write.")] = None,
) -> None:
    """Write a record's page, by default as report.html and report.md in its folder."""
    from noisegraph.reports.saving import encoded
    from noisegraph.study.reporting import PAGES

    with _intact():
        found = study.report(record)
    format = format and format.lower()
    if output:
        typer.echo(f"Wrote {found.save(output, format)}", err=True)
    elif format not in (None, "html"):
        typer.echo(encoded(found.text(format)), nl=False)
    else:
        for page in PAGES[:1] if format else PAGES:
            path = record / page if record.is_dir() else record.with_name(f"{record.stem}-{page}")
            typer.echo(f"Wrote {found.save(path)}", err=True)
        typer.echo(repr(found))


@app.command()
def verify(
    record: ReadRecord,
    head: Annotated[str | None, Option(help="A hash that was published earlier; some event must have it.")] = None,
    replay: Annotated[int, Option(min=0, help="Do this many runs again, picked at random, and compare.")] = 0,
    base: Base = None,
    allow_code: Annotated[
        bool, Option("--allow-code", help="Let a replay run the record's commands and plug-ins.")
    ] = False,
) -> None:
    """Check a record, and derive every score, interval and verdict again."""
    from noisegraph.study.verifier import LIMITS

    with _intact():
        checked = study.verify(record, head=head, replay=replay, base=base, allow_code=allow_code)
    typer.echo("\n".join([*checked.assurances, *checked.cautions, *LIMITS, f"Head: {checked.head}"]))
