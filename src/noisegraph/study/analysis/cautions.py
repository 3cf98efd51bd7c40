"""The cautions that are shown beside the verdict: material deviations, abandoned attempts, and a single split."""

from collections.abc import Iterator
from typing import Any

from noisegraph.reports.tables import counted
from noisegraph.study.analysis import sampling_error
from noisegraph.study.analysis.sentences import ranges, text
from noisegraph.study.analysis.verdict import StudyResults
from noisegraph.study.record import evidence
from noisegraph.study.record.writing import Event

_SCORES_AT_MOST = 10


def of_study(results: StudyResults) -> list[str]:
    """Every caution, as one line each. Control characters are removed, so an author's text cannot alter a terminal."""
    found = [*_material_deviations(results), *_abandoned_attempts(results)]
    found += sampling_error.sentences(results) if results.log.verdict else []
    return ["".join(letter if letter.isprintable() else " " for letter in " ".join(one.split())) for one in found]


def deviations(results: StudyResults) -> list[dict[str, Any]]:
    """The deviations that the plan declares, which belong to event 1, and then those that were noted later."""
    found = [
        {"event": 1, "material": material, "text": text(results, f"deviations.{number}")}
        for number, material in enumerate(results.plan.deviations, 1)
    ]
    return found + [
        {"event": event["n"], "material": bool(event.get("material")), "text": text(results, "text", event)}
        for event in results.log.events
        if event["type"] == "note" and event.get("kind") == "deviation"
    ]


def _material_deviations(results: StudyResults) -> Iterator[str]:
    verdict = results.log.verdict
    for one in deviations(results):
        if one["material"]:
            after = "verdict" if verdict and one["event"] > verdict["n"] else "seal"
            when = f"noted after the {after} (event {one['event']})" if one["event"] > 1 else "declared in the plan"
            yield f"Material deviation, {when}: {one['text']}"


def _abandoned_attempts(results: StudyResults) -> Iterator[str]:
    """Point out attempts that did not count. A log cannot show whether one was ended because it looked bad."""
    log = results.log
    if not (ends := log.abandoned()):
        return
    stopped = sum(end["status"] == "stopped" for end in ends)
    kinds = {"stopped with the study": stopped, "cut off": len(ends) - stopped}
    most = max(log.attempts[end["cell"], end["run"]] for end in ends)
    yield (
        f"Attempts that do not count: {' and '.join(f'{count:,} {kind}' for kind, count in kinds.items() if count)} "
        f"(events {ranges(end['n'] for end in ends)}), with up to {counted(most, 'attempt')} at one run. "
        "Where a run's result varies between attempts, ending some of them can bias the scores."
    )
    if log.verdict and (reached := [one for end in ends for one in _score_reached(results, end)]):
        more = f"; and {len(reached) - _SCORES_AT_MOST:,} more" * (len(reached) > _SCORES_AT_MOST)
        yield f"Scores that such attempts had already reached: {'; '.join(reached[:_SCORES_AT_MOST])}{more}."


def _score_reached(results: StudyResults, end: Event) -> Iterator[str]:
    """The score that an abandoned attempt had reached, if any, beside the score that counts for its run."""
    plan, log, files = results.plan, results.log, end.get("files", {})
    cell, scores = plan.cells[end["cell"]], []
    if cell.command and "output" in files:
        printed = evidence.printed_values(log.read(files["output"]).decode(errors="replace"), cell.command.key)
        scores = [value * cell.command.scale for value in printed[-1:]]
    elif "run" in files:
        scores = [results.score_of(end["cell"], end["run"], files["run"])]
    final = results.scores[end["cell"]].get(end["run"])
    counts = "has no score" if final is None else f"counts as {final:.2f}"
    return (f"{score:.2f} in event {end['n']}, where run {end['run']} of {end['cell']} {counts}" for score in scores)
