"""Everything that a report claims: each cell's interval, and each method against the baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from noisegraph import stats
from noisegraph.reports.cells import grouped, number
from noisegraph.reports.groups import Entry, Group


@dataclass(frozen=True)
class BaselineComparison:
    """A method minus the baseline, over the run ids that both have. One shared run allows no test.

    Attributes:
        p_holm: `p` corrected for the comparisons in its group.
        p_overall: `p` corrected for the comparisons in all groups.
    """

    baseline: Entry
    differences: np.ndarray
    interval: stats.Interval | None = None
    p: float | None = None
    p_holm: float | None = None
    p_overall: float | None = None

    @property
    def difference(self) -> float:
        return float(self.differences.mean())

    @cached_property
    def runs_needed(self) -> int | None:
        return stats.runs_needed(self.differences) if self.interval else None

    @property
    def holds_overall(self) -> bool:
        """Whether its verdict may be picked out from all groups. Among many, some verdicts arise by chance."""
        return self.p_overall is not None and self.p_overall < 1 - stats.LEVEL

    @property
    def verdict(self) -> str:
        if self.p_holm is None:
            return "untested"
        if self.p_holm >= 1 - stats.LEVEL:
            return "unclear"
        return "better" if self.difference > 0 else "worse"


@dataclass(frozen=True)
class Standing:
    """A method across groups.

    Attributes:
        mean_rank: Over the groups that rank every method.
        improvement: The chance of beating the baseline on one draw, with its low and high end.
        verdicts: Its verdict against the baseline in each group where the two were tested.
    """

    label: str
    mean_rank: float | None
    improvement: tuple[float, float, float] | None
    verdicts: Sequence[str]


@dataclass(frozen=True)
class Analysis:
    """Groups with their statistics, each computed when it is first asked for.

    Attributes:
        notices: What a reader must be told about the stored runs.
    """

    groups: Sequence[Group]
    baseline: str
    notices: Sequence[str] = ()

    @cached_property
    def intervals(self) -> Mapping[Entry, stats.Interval]:
        entries = [entry for group in self.groups for entry in group.ranked if len(entry.scores) > 1]
        found = stats.intervals([list(e.scores.values()) for e in entries], step=[self._steps[e] for e in entries])
        return dict(zip(entries, found, strict=True))

    @cached_property
    def comparisons(self) -> Mapping[Entry, BaselineComparison]:
        found = {entry: one for group in self.groups for entry, one in self._compare(group).items()}
        tested = {entry: one for entry, one in found.items() if one.p is not None}
        steps = [self._steps[entry] for entry in tested]
        intervals = stats.intervals([one.differences for one in tested.values()], step=steps, paired=True)
        p_overall = stats.holm([one.p for one in tested.values() if one.p is not None]).tolist()
        for (entry, one), interval, p in zip(tested.items(), intervals, p_overall, strict=True):
            found[entry] = replace(one, interval=interval, p_overall=p)
        return found

    @cached_property
    def names(self) -> Mapping[Entry, str]:
        """What an entry is called across groups: its method, however tuned, unless variants of it compete."""
        rivals = [same for group in self.groups for same in grouped(group.entries, _method).values()]
        varied = {_method(same[0]) for same in rivals if len(same) > 1}
        return {e: e.label if _method(e) in varied else _method(e) for same in rivals for e in same}

    @cached_property
    def contests(self) -> list[Group]:
        """The groups in which every method has a mean. Ranks from other groups would not compare."""
        labels = {self.names[entry] for group in self.groups for entry in group.ranked}
        return [group for group in self.groups if len(group.ranked) == len(labels) > 1]

    @cached_property
    def standings(self) -> list[Standing]:
        """Every method across groups, best first."""
        methods = grouped((entry for group in self.groups for entry in group.ranked), self.names.__getitem__)
        means = [{self.names[entry]: entry.mean for entry in group.ranked} for group in self.contests]
        table = np.array([[row[label] for label in methods] for row in means])
        ranks = dict(zip(methods, stats.mean_ranks(table).tolist(), strict=True)) if means else {}
        standings = []
        for label, entries in methods.items():
            tested = {entry: one for entry in entries if (one := self.comparisons.get(entry)) and one.interval}
            chance = stats.probability_of_improvement([_by_draw(*pair) for pair in tested.items()]) if tested else None
            standings.append(Standing(label, ranks.get(label), chance, [one.verdict for one in tested.values()]))
        return sorted(standings, key=lambda s: (s.mean_rank or 0, -(s.improvement or (0.5,))[0]))

    def baselines(self, group: Group) -> list[Entry]:
        return [entry for entry in group.entries if entry.cell.method == self.baseline]

    @cached_property
    def _steps(self) -> Mapping[Entry, float]:
        """How far one test node moves a score, as the accuracies in the entry's group show."""
        steps: dict[Entry, float] = {}
        for group in self.groups:
            runs = (run for entry in group.ranked for run in entry.cell.complete.values())
            step = stats.score_step(number(run, "test_cls", "accuracy") or 0 for run in runs)
            steps |= dict.fromkeys(group.ranked, step)
        return steps

    def _compare(self, group: Group) -> dict[Entry, BaselineComparison]:
        baselines = self.baselines(group)
        if len(baselines) != 1 or (baseline := baselines[0]).mean is None:
            return {}
        gaps = {e: stats.paired_differences(e.scores, baseline.scores) for e in group.ranked if e is not baseline}
        p = {entry: stats.paired_p(gap) for entry, gap in gaps.items() if len(gap) > 1}
        p_holm = dict(zip(p, stats.holm(list(p.values())).tolist(), strict=True))
        return {
            e: BaselineComparison(baseline, gap, None, p.get(e), p_holm.get(e)) for e, gap in gaps.items() if len(gap)
        }


def _by_draw(entry: Entry, comparison: BaselineComparison) -> dict[tuple[str, int], float]:
    """Run k of every setting on one dataset may have the same split and seeds, so together they are one draw."""
    runs = sorted(entry.scores.keys() & comparison.baseline.scores.keys())
    return {(entry.cell.dataset, run): gap for run, gap in zip(runs, comparison.differences.tolist(), strict=True)}


def _method(entry: Entry) -> str:
    return entry.cell.method
