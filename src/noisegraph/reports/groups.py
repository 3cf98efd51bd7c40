"""Sorting cells into groups whose methods may be compared run by run, and labelling each by what sets it apart.

A group is what the manual and the reports call a *setting*: one dataset, split, noise and backbone.
"""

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

# Cells are ranked together only if they agree in these, and in their `draw_settings`.
_GROUP_KEYS = ("model.name", "training.mode", "source", "data")
# The datasets with two classes, listed here because GLNBench's logs do not hold the number of classes.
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
        """The mean score. It is None if a run failed, as a mean of the others would flatter an unstable method."""
        if self.cell.count("failed") or not self.scores or (self.cell.needs_every_run and any(self.unscored.values())):
            return None
        return float(np.mean(list(self.scores.values())))

    @property
    def unscored(self) -> dict[str, int]:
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
        """Its first cell, from which to read what all its cells share, such as the dataset."""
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
    def series_title(self) -> str:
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
        """The facts of the environment in which its runs differ, as {fact: {value: labels of the entries with it}}."""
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
        """The top entry and those statistically tied with it. Entries with a single run cannot be tested."""
        tested = [entry for entry in self.ranked if len(entry.scores) > 1]
        if len(tested) < 2 or tested[0] is not self.ranked[0]:
            return []
        tied = stats.tied_with_best([entry.scores for entry in tested])
        return [entry for entry, is_tied in zip(tested, tied, strict=True) if is_tied]


def make_groups(cells: Sequence[StoredCell], baseline: str, metric: str | None = None) -> list[Group]:
    """The cells in groups, scored by `metric`. By default that is accuracy, or ROC-AUC on two-class data."""
    differs = _differences(cells)
    identities = {cell: _identity(cell, cells_alike) for cells_alike in _by_dataset(cells) for cell in cells_alike}
    paired = grouped(cells, lambda cell: _group_key(identities[cell]))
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
    """The settings that decide a run's graph, split, noisy labels and seeds. Paired runs must agree in them."""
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
    """A value as it is written in YAML, such as `true` or `null`."""
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _values(settings: Mapping[str, Any], keys: Iterable[str]) -> str:
    return repr([(key, settings.get(key)) for key in sorted(keys) if settings.get(key) is not None])


def _group_key(identity: Mapping[str, Any]) -> str:
    return _values(identity, [*draw_settings(identity), *_GROUP_KEYS])


def _by_dataset(cells: Sequence[StoredCell]) -> Iterable[list[StoredCell]]:
    """The cells grouped by their dataset settings. In each list, those that record the data's digest come first."""
    by_digest = sorted(cells, key=lambda cell: not cell.generator.get("data"))
    return grouped(by_digest, _dataset_key).values()


def _dataset_key(cell: StoredCell) -> tuple[str, str]:
    prefixes = ("dataset.", f"{cell.dataset}_params.")
    return cell.source, _values(cell.settings, (key for key in cell.settings if key.startswith(prefixes)))


def _identity(cell: StoredCell, alike: Sequence[StoredCell]) -> dict[str, Any]:
    """A cell's settings, with the program that ran it and the digest of its data.

    A cell whose runs are all missing has no digest, so it borrows one from the cells `alike` in dataset settings.
    """
    data = cell.generator.get("data") or alike[0].generator.get("data")
    return {**cell.settings, "source": cell.source, "data": data}


def _differences(cells: Sequence[StoredCell]) -> dict[StoredCell, dict[str, Any]]:
    """For each cell, its values of the settings that vary among the cells with its dataset and backbone."""
    differs: dict[StoredCell, dict[str, Any]] = {}
    several_sources = len({cell.source for cell in cells}) > 1
    for related in grouped(cells, lambda cell: (cell.source, cell.dataset, cell.backbone)).values():
        keys = _varying_keys(related)
        for cell in related:
            differs[cell] = {"source": cell.source} if several_sources else {}
            differs[cell] |= {key: cell.settings[key] for key in keys if key in cell.settings}
    for alike in _by_dataset(cells):
        if len({cell.generator.get("data") for cell in alike} - {None, ""}) > 1:
            for cell in alike:
                differs[cell]["data"] = _identity(cell, alike)["data"][:8]
    _distinguish_equal_labels(differs)
    return differs


def _varying_keys(cells: Sequence[StoredCell]) -> list[str]:
    """The settings that vary among these cells, and so belong in their labels.

    A `<name>_params` block is compared only among the cells that choose that component, since the others lack it.
    Likewise, a noise setting such as `noise.seed` is not compared between noisy cells and clean ones, which ignore it.
    """
    keys = [key for key in varying([cell.settings for cell in cells]) if not is_in_block(key) and key not in NAMED]
    kinds = grouped(cells, lambda cell: cell.noise_type == "clean").values()
    within = {key for kind in kinds for key in varying([cell.settings for cell in kind])}
    keys = [key for key in keys if key in within or not key.startswith("noise.")]
    for block in dict.fromkeys(block for cell in cells for block in chosen_blocks(cell.settings)):
        choosers = [cell.settings for cell in cells if block in chosen_blocks(cell.settings)]
        keys += [key for key in varying(choosers) if key.startswith(block)]
    return keys


def _distinguish_equal_labels(differs: Mapping[StoredCell, dict[str, Any]]) -> None:
    """Where cells would get equal labels, add the results folder, code digest or run folder: the first to differ."""
    for equals in grouped(differs, lambda c: (_values(c.settings, NAMED), repr(differs[c]))).values():
        if len(equals) > 1:
            candidates = (
                ("results", [str(cell.folder.parent) for cell in equals]),
                ("code", [str(cell.code)[:8] for cell in equals]),
                ("folder", [f"{cell.folder}/run_{min(cell.complete, default=1)}" for cell in equals]),
            )
            key, values = next(
                (candidate for candidate in candidates if len(set(candidate[1])) == len(equals)), candidates[-1]
            )
            for cell, value in zip(equals, values, strict=True):
                differs[cell][key] = value


def _one_baseline_each(cells: list[StoredCell], baseline: str) -> list[list[StoredCell]]:
    """If the baseline was run with several settings, split the cells by those, so that each part has one baseline."""
    baselines = [cell for cell in cells if cell.method == baseline]
    if len(baselines) in (0, 1, len(cells)):
        return [cells]
    if keys := varying([shared_settings(cell) for cell in baselines]):
        parts = grouped(cells, lambda cell: _values(cell.settings, keys)).values()
        return [piece for part in parts for piece in _one_baseline_each(part, baseline)]
    return list(grouped(cells, lambda cell: cell.folder.parent).values())


def _group(cells: Sequence[StoredCell], differs: Mapping[StoredCell, Mapping[str, Any]], metric: str | None) -> Group:
    metric = metric or headline_metric(_num_classes(cells))
    # What varies within the group goes into the entries' labels. The rest of what differs goes into its title.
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
