"""One method's search, with Optuna's TPE sampler."""

import logging
import math
import statistics
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution

from noisegraph.config import load_config
from noisegraph.core.errors import InputError
from noisegraph.core.scores import headline_metric
from noisegraph.results.records import Failure
from noisegraph.runs.run import Job
from noisegraph.sweep.executors import Outcome
from noisegraph.sweep.preparing import Generators
from noisegraph.tuning.journal import Journal
from noisegraph.tuning.space import search_space

log = logging.getLogger(__name__)

FIRST_RUN_ID = 1_000_001
"""Above any `num_runs`, so that the search shares no noise draw or initialisation with a sweep."""

_RANDOM_TRIALS = 7


@dataclass(frozen=True)
class Trial:
    """Settings under dotted keys, and their mean score on the noisy validation labels (None if a run failed)."""

    settings: Mapping[str, Any]
    score: float | None


class Search:
    """Proposes settings for the cells of one method. The first proposal is to change nothing.

    Proposals depend only on the seed and on the scores so far, so a resumed search retraces its steps.
    """

    def __init__(self, cells: Generators, run_ids: Sequence[int], own_data: bool) -> None:
        self.cells, self.run_ids, self.own_data = cells, run_ids, own_data
        first = next(iter(cells))
        self.space = search_space(first.component("method"))
        self._guided = _tpe(first.options.seed % 2**32)
        self._random = optuna.samplers.RandomSampler((first.options.seed + 1) % 2**32)
        self.study = optuna.create_study(direction="maximize", sampler=self._guided)
        self.trials: list[Trial] = []
        self._open: list[tuple[optuna.Trial | None, dict[str, Any], list[Job]]] = []

    def propose(self, count: int) -> list[Job]:
        # TPE looks near its best trials even if they have all failed.
        all_failed = len(self.trials) > _RANDOM_TRIALS and all(trial.score is None for trial in self.trials[1:])
        self.study.sampler = self._random if all_failed else self._guided
        for _ in range(count):
            asked = self.study.ask(self.space) if self.trials or self._open else None
            settings = {key: _rounded(value, self.space[key]) for key, value in asked.params.items()} if asked else {}
            self._open.append((asked, settings, self._jobs(settings)))
        return [job for _, _, jobs in self._open for job in jobs]

    def conclude(self, journal: Journal) -> None:
        """Score the open proposals, once all their jobs are in the journal."""
        for asked, settings, jobs in self._open:
            scores = [score for job in jobs if (score := journal[job]) is not None]
            mean = statistics.fmean(scores) if jobs and len(scores) == len(jobs) else None
            if asked:  # Optuna would ignore a trial marked as failed, and go on proposing its settings.
                self.study.tell(asked, -math.inf if mean is None else mean)
            self.trials.append(Trial(settings, mean))
        self._open.clear()

    def _jobs(self, settings: Mapping[str, Any]) -> list[Job]:
        jobs = []
        for cell, generator in self.cells.items():
            # The plug-ins are loaded. Reading them again would let an edit change the code under a running search.
            changes = {**settings, "save_checkpoint": False, "eval_only": False, "plugins": []}
            try:
                (spec,) = load_config(cell.config, changes, own_data=self.own_data)
            except InputError as error:
                log.warning("A trial of %s is skipped: %s", cell.training.method, error)
                return []
            spec = replace(spec, content=cell.content)
            jobs += [Job(spec, run_id, generator) for run_id in self.run_ids]
        return jobs


def validation_score(outcome: Outcome) -> float | None:
    """The only number of a run that the tuner ever sees."""
    if isinstance(outcome, Failure):
        return None
    return outcome.log["final_result"]["val_cls"][headline_metric(outcome.log["num_classes"])]


def _tpe(seed: int) -> optuna.samplers.TPESampler:
    """Optuna 5 turns both options on by default, while Optuna 4 has them off and calls them experimental."""
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        return optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=_RANDOM_TRIALS, multivariate=True, constant_liar=True
        )


def _rounded(value: Any, among: BaseDistribution) -> Any:
    """Three digits, so that what is tried is what is written, and reads well."""
    if not isinstance(among, FloatDistribution):
        return value
    return float(min(max(float(f"{value:.3g}"), among.low), among.high))
