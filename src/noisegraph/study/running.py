"""Running a sealed study: do the runs that its record still lacks, log every attempt, and write the verdict."""

import json
import logging
import signal
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby

from noisegraph.core.errors import InputError
from noisegraph.core.files import PathLike, write_atomically
from noisegraph.core.progress import progress_bar
from noisegraph.reports.cells import grouped
from noisegraph.runs.arguments import check_counts
from noisegraph.study.analysis.verdict import StudyResults
from noisegraph.study.execution.attempts import Attempt, RunStart, Status, train
from noisegraph.study.execution.commands import run_commands
from noisegraph.study.execution.preparing import PreparedPlan, prepare, refuse_changes
from noisegraph.study.execution.signals import StopRequest, stoppable
from noisegraph.study.pinning import pins, plan_location
from noisegraph.study.record.privacy import mask_names
from noisegraph.study.record.writing import RecordWriter, appending, now
from noisegraph.study.reporting import renewing_pages
from noisegraph.study.verifier import FORMAT, VERDICT, Log, sha256
from noisegraph.study.verifying import Study, verify
from noisegraph.sweep.executors import Executor, make_executor
from noisegraph.sweep.executors.capacity import usable_cores
from noisegraph.sweep.executors.jobs import dataset_for
from noisegraph.sweep.preparing import check_machine

log = logging.getLogger(__name__)


def run(
    record: PathLike,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    base: PathLike | None = None,
    allow_code: bool = False,
    progress: bool = True,
) -> Study:
    """Run a sealed study to its verdict, or resume one that was interrupted.

    Ctrl-C, SIGTERM and SIGHUP stop it. The runs in progress are logged as stopped, which uses up no retry.

    Args:
        record: The folder that `seal` made.
        workers: Processes to use; by default as many as the cores and the memory allow. No result depends on it.
        scheduler: The address of a Dask scheduler, whose workers then do the training.
        base: The folder of the plan, if it has moved or was sealed elsewhere.
        allow_code: Run the commands and plug-ins of a record that was sealed by another user or machine.
        progress: Show a progress bar.

    Returns:
        The finished study, which has been verified.

    Raises:
        InputError: Something that the seal pinned has changed.
        BrokenRecordError: The record fails verification.

    Example:
        >>> from noisegraph import study
        >>> config = {"dataset": {"name": "csbm"}, "model": {"name": "gcn"}, "training": {"method": "standard"}}
        >>> plan = {"title": "A plain GCN", "experiment": config, "arms": [{"name": "gcn", "runs": "1-2"}]}
        >>> sealed = study.seal(plan, "record")
        >>> finished = study.run("record", workers=1, progress=False)
        >>> finished.verdict["verdict"], finished.verdict["arms"]["gcn"]["n"]
        ('complete', 2)
    """
    check_counts(workers=workers)
    with stoppable() as stop, appending(record) as writer:
        if writer.log.verdict:
            log.warning("%s is finished, and takes no more runs. More seeds need a new plan.", record)
        else:
            prepared = _prepare_if_unchanged(writer.log, base, allow_code)
            if scheduler is None:  # A run that fails for lack of memory is never tried again, so this comes first.
                _check_machine(prepared)
            # The executor must not retry a run or move it to the CPU by itself: every attempt belongs in the log.
            executor = make_executor(
                workers=workers, scheduler=scheduler, threads=prepared.plan.threads, cpu_fallback=False, max_attempts=1
            )
            with progress_bar(len(writer.log.due()), shown=progress) as advance:
                _StudySession(writer, prepared, executor, workers, advance, stop).run(on_cluster=bool(scheduler))
            with renewing_pages(writer.log):
                _write_verdict(writer)
        return verify(record)


def _prepare_if_unchanged(record: Log, base: PathLike | None, allow_code: bool) -> PreparedPlan:
    results = StudyResults(record)
    plan, location = results.plan, plan_location.recall(record)
    if record.format != FORMAT:  # The record's own verify.py could not read the events that this release writes.
        raise InputError(
            "The record was sealed by an earlier release of noisegraph, whose code it pins. "
            "Finish it with that release, or seal the plan again as a new record."
        )
    refuse_changes(pins.changed_environment(plan) + (location.edits() if location and not base else []))
    # Only a record that this user sealed has a location, and its code is therefore trusted.
    return prepare(results, plan.cells, base, allow_code or location is not None)


def _check_machine(prepared: PreparedPlan) -> None:
    """Refuse cells that need a GPU or more memory than this machine has. Each dataset is loaded once."""
    for names in grouped(prepared.specs, lambda name: prepared.plan.cells[name].data).values():
        specs = [prepared.specs[name] for name in names]
        check_machine(specs, dataset_for(specs[0]))


def _write_verdict(writer: RecordWriter) -> None:
    content = (json.dumps(StudyResults(writer.log).document(writer.log.head), indent=1) + "\n").encode()
    write_atomically(writer.log.root / VERDICT, content)
    writer.append("verdict", digest=sha256(content))


@dataclass(frozen=True)
class _StudySession:
    """One call of `run`, which logs the start and the end of every attempt.

    Attributes:
        advance: Moves the progress bar on by one run.
        changes: Sentences on the pinned files that have changed during this session. Any one stops the study.
    """

    writer: RecordWriter
    prepared: PreparedPlan
    executor: Executor
    workers: int | None
    advance: Callable[[], None]
    stop: StopRequest
    changes: list[str] = field(default_factory=list)

    def run(self, on_cluster: bool) -> None:
        with self.stop.deferred():
            self.writer.append("session", workers=self.workers, cores=usable_cores(), scheduler=on_cluster)
            # The last session died during these runs. Each uses up a retry, since it may have been the cause.
            self._end_running("interrupted", "The study was killed.")
        try:
            self._run_all()
        except KeyboardInterrupt:
            with self.stop.deferred():
                self._end_running("stopped", self._why_stopped())
                log.warning("Stopped. `noisegraph study run %s` goes on from here.", self.writer.log.root)
            raise

    def _run_all(self) -> None:
        """Do the runs that are due until none is left. A retry, or a run that `runs_of` picks, becomes due later."""
        record = self.writer.log
        with self.executor:
            while (due := record.due()) and now().timestamp() < record.deadline:
                self._run_due(due)
        cut_short = record.due() or any(end["status"] == "capped" for end in record.settled.values())
        if cut_short and not record.capped:
            with self.stop.deferred():
                self.writer.append("cap")
            log.error("The time cap of %g minutes was reached.", self.prepared.plan.limits.minutes)

    def _run_due(self, due: list[tuple[str, int]]) -> None:
        cells = self.prepared.plan.cells
        due.sort(key=lambda run: (cells[run[0]].role == "diagnostic", cells[run[0]].order))
        for command, runs in groupby(due, lambda run: cells[run[0]].command):
            starts = self._starts(list(runs))
            if command:
                at_once = (self.workers or usable_cores()) if command.parallel else 1
                with self.stop.deferred():  # A stop waits until the commands' output has been logged.
                    self._collect(run_commands(self.prepared, starts, at_once, self._is_stopping))
            else:
                self._collect(train(self.prepared, starts, self.executor))
            refuse_changes(self.changes)
            if self.stop.received:  # Raise it again, as Python drops an exception that arrives during a finaliser.
                raise KeyboardInterrupt

    def _collect(self, attempts: Generator[Attempt, None, None]) -> None:
        with closing(attempts):
            for attempt in attempts:
                self._look_for_changes(attempt.start.cell)
                # Ctrl-C reaches a command too, which may answer with the score of a half-trained model.
                self._end(attempt.stopped(self._why_stopped()) if self._is_stopping() else attempt)

    def _look_for_changes(self, cell: str) -> None:
        """Check the user's pinned files again. Unlike noisegraph's own code, each run may read them anew."""
        self.changes.extend([] if self.changes else self.prepared.changes(cell))

    def _is_stopping(self) -> bool:
        return bool(self.stop.received or self.changes)

    def _why_stopped(self) -> str:
        if self.changes:
            return mask_names(self.changes[0], self.prepared.base)
        return f"The study was stopped by {(self.stop.received or signal.SIGINT).name.replace('SIGINT', 'Ctrl-C')}."

    def _starts(self, runs: list[tuple[str, int]]) -> Iterator[RunStart]:
        """Yield the runs one by one, and log each one's start at the moment when a worker takes it."""
        record = self.writer.log
        for cell, run in runs:
            self._look_for_changes(cell)
            if self._is_stopping() or (time := now()).timestamp() >= record.deadline:
                return
            with self.stop.deferred():
                self.writer.append("start", time, cell=cell, run=run, attempt=record.attempts.get((cell, run), 0) + 1)
            yield RunStart(cell, run, record.deadline)

    def _end_running(self, status: Status, reason: str) -> None:
        for cell, run in sorted(self.writer.log.running):
            self._end(Attempt(RunStart(cell, run), status, texts={"reason": reason}))

    def _end(self, attempt: Attempt) -> None:
        (cell, run, _), writer = attempt.start, self.writer
        with self.stop.deferred():
            files = {name: writer.put(content) for name, content in attempt.files.items()}
            named = {"files": files, "texts": writer.put_texts(attempt.texts)}
            writer.append("end", cell=cell, run=run, status=attempt.status, **attempt.facts, **named)
        settled, reason = (cell, run) in writer.log.settled, attempt.texts.get("reason")
        if reason and settled:
            log.error("Run %d of %s failed: %s", run, cell, reason)
        elif attempt.status == "interrupted":
            log.warning("Run %d of %s was interrupted, and is tried again: %s", run, cell, reason)
        if settled and not self.prepared.plan.cells[cell].only:
            self.advance()
