"""One attempt at a run, be it training or a command, in the form that the log takes."""

import math
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from noisegraph.results.records import Failure
from noisegraph.runs.run import Job
from noisegraph.study.execution.preparing import PreparedPlan
from noisegraph.study.record import evidence
from noisegraph.study.record.privacy import masked
from noisegraph.sweep.executors import Executor, Outcome

Status = Literal["scored", "failed", "capped", "interrupted", "stopped"]


class RunStart(NamedTuple):
    """A run to begin now, and to end at `deadline` (in seconds since the epoch) at the latest."""

    cell: str
    run: int
    deadline: float = math.inf


@dataclass(frozen=True)
class Attempt:
    """How an attempt ended. It is `interrupted` if its own process was lost, and `stopped` if the study was.

    Attributes:
        facts: Further fields of its event, among them the score if it has one.
        files: Evidence.
        texts: What may be redacted, such as the reason for a failure.
    """

    start: RunStart
    status: Status
    facts: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    texts: Mapping[str, str] = field(default_factory=dict)

    def stopped(self, reason: str) -> "Attempt":
        """The same attempt, not counted. Its evidence stays, so that a reader sees any score that it had reached."""
        facts = {key: value for key, value in self.facts.items() if key != "score"}
        return replace(self, status="stopped", facts=facts, texts={**self.texts, "reason": reason})


def train(prepared: PreparedPlan, starts: Iterable[RunStart], executor: Executor) -> Generator[Attempt, None, None]:
    """Hand runs to an executor as it asks for them, and yield each as it ends."""
    begun: dict[Job, RunStart] = {}

    def jobs() -> Iterator[Job]:
        for start in starts:
            spec = prepared.specs[start.cell]
            if (left := max(start.deadline - time.time(), 1e-3)) < (spec.options.timeout or math.inf):
                spec = replace(spec, options=spec.options.model_copy(update={"timeout": left}))
            job = Job(spec, start.run, prepared.generators[start.cell])
            begun[job] = start
            yield job

    for job, outcome in executor.map(jobs()):
        yield _attempt(prepared, begun.pop(job), outcome)


def _attempt(prepared: PreparedPlan, start: RunStart, outcome: Outcome) -> Attempt:
    if isinstance(outcome, Failure):
        texts = {"reason": masked(outcome.reason, prepared.base), "traceback": masked(outcome.traceback, prepared.base)}
        if outcome.interrupted:
            return Attempt(start, "interrupted", texts=texts)
        capped = outcome.timed_out and time.time() >= start.deadline
        return Attempt(start, "capped") if capped else Attempt(start, "failed", texts=texts)
    cell = prepared.plan.cells[start.cell]
    test = prepared.test_set(start.cell, start.run)
    run = evidence.of_run(outcome, test.nodes, cell.metric)
    if not math.isfinite(score := evidence.score(run, test, cell.metric)):
        return Attempt(start, "failed", texts={"reason": f"Its {cell.metric} is undefined on these test labels."})
    facts = {"score": score, "seconds": outcome.log["duration_seconds"]}
    return Attempt(start, "scored", facts, {"run": evidence.pack(run)})
