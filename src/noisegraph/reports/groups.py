"""Cells sorted into groups that may be compared run by run, each labelled by what sets it apart."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from noisegraph import stats
from noisegraph.core.scores import METRICS, headline_metric
from noisegraph.reports import splits
from noisegraph.reports.cells import NAMES, StoredCell, chosen_blocks, environment, grouped, is_in_block
from noisegraph.results.store import StoredRun

BASELINE = "standard"
NAMED = tuple(NAMES.values())

# Methods are ranked together only if they agree in these, besides the draw.
_CONTEST = ("model.name", "training.mode", "source", "data")
# GLNBench's logs do not hold the number of classes.
_TWO_CLASS = ("minesweeper", "tolokers", "questions", "pattern")


@dataclass(frozen=True, eq=False)
class Entry:
    """A cell as a row of a leaderboard.

    Attributes:
        differs: The settings that tell it from other cells, besides its names and its noise.
        label: Its method, with whatever else differs within its group.
        scores: The group's metric by run id, for the runs that define it.
    """

    cell: StoredCell
    differs: Mapping[str, Any]
    label: str
    scores: Mapping[int, float]

    @cached_property
    def mean(self) -> float | None:
        """None if a run failed: a mean of the survivors would flatter an unstable method."""
        if self.cell.count("failed") or not self.scores or (self.cell.needs_every_run and any(self.gaps.values())):
            return None
        return float(np.mean(list(self.scores.values())))

    @property
    def gaps(self) -> dict[str, int]:
        """How many runs gave no score, by cause."""
        counts = {state: self.cell.count(state) for state in ("failed", "damaged", "missing")}
        return counts | {"undefined": len(self.cell.complete) - len(self.scores)}


@dataclass(frozen=True, eq=False)
class Group:
    """Methods on the same data, split, noise and backbone.

    Attributes:
        entries: Highest mean first, and those without a mean last.
        variant: The settings that tell it from other groups, besides its names and its noise.
    """

    entries: Sequence[Entry]
    metric: str
    variant: str

    @property
    def cell(self) -> StoredCell:
        """One of its cells, for what they all share."""
        return self.entries[0].cell

    @property
    def noise(self) -> str:
        kind = self.cell.noise_type
        if not self.cell.noise_rate and self.cell.has_noise:
            return f"{kind} noise"
        return "clean labels" if kind == "clean" else f"{100 * self.cell.noise_rate:g}% {kind} noise"

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.cell.dataset, self.cell.backbone, self.noise, self.variant)))

    @property
    def family(self) -> str:
        """Its title without the noise."""
        return ", ".join(filter(None, (self.cell.dataset, self.cell.backbone, self.variant)))

    @cached_property
    def complete(self) -> list[StoredRun]:
        return [run for entry in self.entries for run in entry.cell.complete.values()]

    @cached_property
    def one_split(self) -> bool | None:
        """Whether all its runs were scored on the same test nodes; None if their logs cannot tell."""
        settings = self.cell.settings
        if self.metric.startswith("detection_") and settings.get("dataset.test_seed") is not None:
            return settings.get("dataset.split_seed") is not None  # Detection is scored on the training nodes.
        return splits.is_fixed(run.header for run in self.complete)

    @property
    def test_nodes(self) -> int | None:
        return splits.recorded_count(self.complete)

    @cached_property
    def mixed(self) -> dict[str, dict[str, list[str]]]:
        """What the runs behind its means differ in, besides their settings: each value, and the rows that have it."""
        found: dict[str, dict[str, list[str]]] = {}
        for entry in self.ranked:
            facts = (fact for run in entry.cell.complete.values() for fact in environment(run.header).items())
            for name, value in dict.fromkeys(facts):
                if value:
                    found.setdefault(name, {}).setdefault(str(value), []).append(entry.label)
        return {name: values for name, values in found.items() if len(values) > 1}

    @cached_property
    def ranked(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.mean is not None]

    @cached_property
    def best(self) -> list[Entry]:
        """The top entry and those that cannot be told from it. A single run enters no test."""
        tested = [entry for entry in self.ranked if len(entry.scores) > 1]
        if len(tested) < 2 or tested[0] is not self.ranked[0]:
            return []
        tied = stats.tied_with_best([entry.scores for entry in tested])
        return [entry for entry, is_tied in zip(tested, tied, strict=True) if is_tied]


def make_groups(cells: Sequence[StoredCell], baseline: str, metric: str | None = None) -> list[Group]:
    differs = _differences(cells)
    identities = {cell: _identity(cell, cells_alike) for cells_alike in _by_dataset(cells) for cell in cells_alike}
    paired = grouped(cells, lambda cell: _contest(identities[cell]))
    groups = [
        _group(part, differs, metric)
        for comparable in paired.values()
        for part in _one_baseline_each(comparable, baseline)
    ]
    return sorted(groups, key=_order)


def varying(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys whose value is not the same in all of these."""
    keys = dict.fromkeys(key for one in settings for key in one)
    return [key for key in keys if any(one.get(key) != settings[0].get(key) for one in settings)]


def shared_settings(cell: StoredCell) -> dict[str, Any]:
    """The settings outside the method's own block."""
    return {key: value for key, value in cell.settings.items() if not key.startswith(f"{cell.method}_params.")}


def draw_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Run k of two cells has the same graph, split, noisy labels and seeds only if they agree in these."""
    blocks = (f"{settings.get(key)}_params." for key in ("dataset.name", "noise.type"))
    prefixes = ("dataset.", "noise.", "seed", *blocks)
    return {key: value for key, value in settings.items() if key.startswith(prefixes)}


def describe(settings: Mapping[str, Any]) -> str:
    """Settings as `key=value`, without the block's name where the key is clear alone."""
    short = {key: key if key.startswith(("dataset.", "noise.")) else key.split(".")[-1] for key in settings}
    names = list(short.values())
    return ", ".join(
        f"{short[key] if names.count(short[key]) == 1 else key}={spell(value)}" for key, value in settings.items()
    )


def spell(value: Any) -> str:
    """A value as a config spells it."""
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _values(settings: Mapping[str, Any], keys: Iterable[str]) -> str:
    return repr([(key, settings.get(key)) for key in sorted(keys) if settings.get(key) is not None])


def _contest(identity: Mapping[str, Any]) -> str:
    return _values(identity, [*draw_settings(identity), *_CONTEST])


def _by_dataset(cells: Sequence[StoredCell]) -> Iterable[list[StoredCell]]:
    """Cells that name the same data, those with a digest of it first."""
    by_digest = sorted(cells, key=lambda cell: not cell.generator.get("data"))
    return grouped(by_digest, _dataset_key).values()


def _dataset_key(cell: StoredCell) -> tuple[str, str]:
    prefixes = ("dataset.", f"{cell.dataset}_params.")
    return cell.source, _values(cell.settings, (key for key in cell.settings if key.startswith(prefixes)))


def _identity(cell: StoredCell, alike: Sequence[StoredCell]) -> dict[str, Any]:
    """A cell whose runs are all missing has no digest, and is listed with those that name the same data."""
    data = cell.generator.get("data") or alike[0].generator.get("data")
    return {**cell.settings, "source": cell.source, "data": data}


def _differences(cells: Sequence[StoredCell]) -> dict[StoredCell, dict[str, Any]]:
    """For each cell, what differs among the cells of its dataset and backbone."""
    differs: dict[StoredCell, dict[str, Any]] = {}
    several_sources = len({cell.source for cell in cells}) > 1
    for family in grouped(cells, lambda cell: (cell.source, cell.dataset, cell.backbone)).values():
        keys = _varying_keys(family)
        for cell in family:
            differs[cell] = {"source": cell.source} if several_sources else {}
            differs[cell] |= {key: cell.settings[key] for key in keys if key in cell.settings}
    for alike in _by_dataset(cells):
        if len({cell.generator.get("data") for cell in alike} - {None, ""}) > 1:
            for cell in alike:
                differs[cell]["data"] = _identity(cell, alike)["data"][:8]
    _tell_twins_apart(differs)
    return differs


def _varying_keys(cells: Sequence[StoredCell]) -> list[str]:
    """A component's own block is compared only among the cells that choose it, as the others have none.

    Likewise, a noise setting such as its seed does not set noisy cells apart from clean ones, which never use it.
    """
    keys = [key for key in varying([cell.settings for cell in cells]) if not is_in_block(key) and key not in NAMED]
    kinds = grouped(cells, lambda cell: cell.noise_type == "clean").values()
    within = {key for kind in kinds for key in varying([cell.settings for cell in kind])}
    keys = [key for key in keys if key in within or not key.startswith("noise.")]
    for block in dict.fromkeys(block for cell in cells for block in chosen_blocks(cell.settings)):
        choosers = [cell.settings for cell in cells if block in chosen_blocks(cell.settings)]
        keys += [key for key in varying(choosers) if key.startswith(block)]
    return keys


def _tell_twins_apart(differs: Mapping[StoredCell, dict[str, Any]]) -> None:
    """Label cells with the same settings and data by the first thing that does tell them apart."""
    for twins in grouped(differs, lambda c: (_values(c.settings, NAMED), repr(differs[c]))).values():
        if len(twins) > 1:
            clues = (
                ("results", [str(cell.folder.parent) for cell in twins]),
                ("code", [str(cell.code)[:8] for cell in twins]),
                ("folder", [f"{cell.folder}/run_{min(cell.complete, default=1)}" for cell in twins]),
            )
            key, values = next((clue for clue in clues if len(set(clue[1])) == len(twins)), clues[-1])
            for cell, value in zip(twins, values, strict=True):
                differs[cell][key] = value


def _one_baseline_each(cells: list[StoredCell], baseline: str) -> list[list[StoredCell]]:
    """Divide a contest by what its baselines differ in, so that each method meets its like."""
    baselines = [cell for cell in cells if cell.method == baseline]
    if len(baselines) in (0, 1, len(cells)):
        return [cells]
    if keys := varying([shared_settings(cell) for cell in baselines]):
        parts = grouped(cells, lambda cell: _values(cell.settings, keys)).values()
        return [piece for part in parts for piece in _one_baseline_each(part, baseline)]
    return list(grouped(cells, lambda cell: cell.folder.parent).values())


def _group(cells: Sequence[StoredCell], differs: Mapping[StoredCell, Mapping[str, Any]], metric: str | None) -> Group:
    metric = metric or headline_metric(_num_classes(cells))
    inner = varying([differs[cell] for cell in cells])
    inner += [key for key in differs[cells[0]] if key.startswith(f"{cells[0].method}_params.")]
    entries = []
    for cell in cells:
        detail = describe({key: value for key, value in differs[cell].items() if key in inner})
        values = zip(cell.complete, cell.values(*METRICS[metric]).tolist(), strict=True)
        scores = {run_id: value for run_id, value in values if np.isfinite(value)}
        entries.append(Entry(cell, differs[cell], f"{cell.method} ({detail})" if detail else cell.method, scores))
    entries.sort(key=lambda entry: (entry.mean is None, -(entry.mean or 0), entry.label))
    return Group(entries, metric, describe({k: v for k, v in differs[cells[0]].items() if k not in inner}))


def _num_classes(cells: Sequence[StoredCell]) -> int:
    stored = (run.header.get("num_classes") for cell in cells for run in cell.complete.values())
    return next(filter(None, stored), 2 if cells[0].dataset in _TWO_CLASS else 0)


def _order(group: Group) -> tuple[Any, ...]:
    cell = group.cell
    return (
        cell.dataset,
        cell.backbone,
        group.variant,
        cell.noise_type != "clean",
        cell.noise_type,
        cell.noise_rate,
    )
