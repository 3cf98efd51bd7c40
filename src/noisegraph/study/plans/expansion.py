"""From the arms and claims of a plan to its cells and the rules about them. No data is loaded here."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from noisegraph.config import Spec, load_config, open_config
from noisegraph.config.document import Document, KeyPath, dotted
from noisegraph.config.loading import refuse
from noisegraph.config.messages import Problem
from noisegraph.core.errors import InputError, suggest
from noisegraph.core.files import user_path
from noisegraph.reports.groups import BASELINE, draw_settings, spell, varying
from noisegraph.results.records import FILE_SETTINGS, flatten, result_settings
from noisegraph.study.plans import sealed
from noisegraph.study.plans.written import MAX_RUNS, Arm, Beats, Claim, ClaimSource, LoadedPlan, Matches, Precision
from noisegraph.study.verifier import sha256
from noisegraph.sweep.preparing import distinct

_NAMING_FIRST = ("dataset.name", "noise.type", "noise.rate", "model.name", "training.method")


@dataclass(frozen=True, eq=False)
class PlannedCell:
    """A cell before its data is pinned. A command has no spec."""

    name: str
    arm: Arm
    spec: Spec | None
    runs: list[int]
    only: sealed.RunFilter | None

    @property
    def settings(self) -> dict[str, Any]:
        return _settings(self.spec) if self.spec else {}

    @property
    def draw(self) -> dict[str, Any]:
        """What decides its graph, its split and its noisy labels."""
        if not self.spec:
            return {}
        return draw_settings(result_settings(self.spec.config)) | {"the content of their files": self.spec.content}


class _MistakeError(Exception):
    """Its arguments are a `Problem`."""


def expand(written: LoadedPlan) -> tuple[list[PlannedCell], list[sealed.SealedClaim]]:
    drafts: list[PlannedCell] = []
    claims, problems = [], list[Problem]()
    for index, specs in enumerate(_specs(written)):
        try:
            drafts += _drafts(written.plan.arms[index], ("arms", index), specs, drafts)
        except _MistakeError as mistake:
            problems.append(mistake.args)
    if (runs := sum(len(draft.runs) for draft in drafts if not draft.only)) > MAX_RUNS:
        problems.append((("arms",), f"The plan has {runs:,} runs, and the limit is {MAX_RUNS:,}. Split it."))
    refuse(written.document, problems)
    for index, claim in enumerate(written.plan.claims):
        try:
            claims.append(_claim(claim, ("claims", index), drafts, written.base))
        except _MistakeError as mistake:
            problems.append(mistake.args)
    refuse(written.document, [*problems, *_absent_baseline(written.plan.analysis, drafts)])
    return drafts, claims


def _absent_baseline(analysis: sealed.AnalysisSettings, drafts: Sequence[PlannedCell]) -> Iterator[Problem]:
    methods = dict.fromkeys(d.spec.training.method for d in drafts if d.spec and d.arm.role == "scored")
    if (name := analysis.baseline) not in (BASELINE, *methods):
        hint = suggest(name, methods) if methods else "Leave it out."
        yield ("analysis", "baseline"), f"analysis.baseline is '{name}', but no scored arm trains that method. {hint}"


def _specs(written: LoadedPlan) -> list[list[Spec]]:
    """Each arm's cells. A mistake in the experiment is reported once, however many arms share it."""
    specs, mistakes = [], list[str]()
    for index, arm in enumerate(written.plan.arms):
        try:
            specs.append([] if arm.command else distinct(load_config(_config(written, index))))
        except InputError as error:
            mistakes += str(error).splitlines()
    if mistakes:
        raise InputError("\n".join(dict.fromkeys(mistakes)))
    return specs


def _config(written: LoadedPlan, index: int) -> Document:
    """The experiment with an arm's overrides, and with each key's line in the plan."""
    plan, experiment = written.document, written.document.content.get("experiment") or {}
    if isinstance(experiment, Mapping):
        experiment = Document(dict(experiment), plan.source, _lines_under(("experiment",), plan))
    elif isinstance(experiment, str | Path):
        experiment = written.base / user_path(experiment)
    else:
        refuse(plan, [(("experiment",), "experiment should be a config, or the path of one.")])
    overrides = dict(_dotted_overrides(plan.content["arms"][index].get("overrides") or {}))
    config = open_config(experiment, overrides)
    if config.source == plan.source:
        lines = _lines_under(("arms", index, "overrides"), plan)
        config.lines.update({tuple(dotted(path).split(".")): line for path, line in lines.items() if path})
    return config


def _lines_under(prefix: KeyPath, document: Document) -> dict[KeyPath, int]:
    return {path[len(prefix) :]: line for path, line in document.lines.items() if path[: len(prefix)] == prefix}


def _dotted_overrides(overrides: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """`training: {lr: 0.1}` sets that one key, as `training.lr: 0.1` does."""
    for key, value in overrides.items():
        if "." not in str(key) and isinstance(value, Mapping) and set(value) != {"sweep"}:
            yield from ((f"{key}.{inner}", item) for inner, item in value.items())
        else:
            yield str(key), value


def _drafts(arm: Arm, path: KeyPath, specs: Sequence[Spec], earlier: Sequence[PlannedCell]) -> list[PlannedCell]:
    runs, only = arm.runs, None
    if rule := arm.runs_of:
        source = _select(rule.arm, (*path, "runs_of", "arm"), earlier)
        if source.only:
            raise _MistakeError((*path, "runs_of"), f"runs_of needs an arm with fixed runs, unlike '{source.name}'.")
        for key in ("below", "above"):
            _require_percentage(getattr(rule, key), source, (*path, "runs_of", key))
        runs, only = source.runs, sealed.RunFilter(of=source.name, below=rule.below, above=rule.above)
    if not specs:
        return [PlannedCell(arm.name, arm, None, runs or [], only)]
    return [
        PlannedCell(arm.name + label, arm, spec, runs or list(range(1, spec.options.num_runs + 1)), only)
        for spec, label in zip(specs, _labels(specs), strict=True)
    ]


def _settings(spec: Spec) -> dict[str, Any]:
    """What a cell is named and picked by. A file counts by its name alone, as a record holds no path."""
    files = {key: Path(path).name for key, path in flatten(spec.config).items() if key in FILE_SETTINGS and path}
    return result_settings(spec.config) | files


def _labels(specs: Sequence[Spec]) -> list[str]:
    """Just enough settings to tell an arm's cells apart. A method's own settings add nothing to its name."""
    settings = list(map(_settings, specs))
    labels: list[tuple[str, ...]] = [()] * len(specs)
    keys = varying(settings)
    for key in dict.fromkeys([*(key for key in _NAMING_FIRST if key in keys), *keys]):
        values = [spell(one.get(key)) for one in settings]
        words = [(f"{key}={Path(v).name if Path(v).is_absolute() else v}",) for v in values]
        longer = [label + word * (key in one) for label, word, one in zip(labels, words, settings, strict=True)]
        if len(set(longer)) > len(set(labels)) or key in _NAMING_FIRST:
            labels = longer
    if len(set(labels)) < len(labels):
        labels = [(*label, f"#{number}") for number, label in enumerate(labels, 1)]
    return [f"[{', '.join(label)}]" if label else "" for label in labels]


def _select(selection: Mapping[str, str], path: KeyPath, drafts: Sequence[PlannedCell]) -> PlannedCell:
    name, wanted = selection["name"], {key: value for key, value in selection.items() if key != "name"}
    cells = [draft for draft in drafts if draft.arm.name == name]
    if not cells:
        names = dict.fromkeys(draft.arm.name for draft in drafts)
        hint = suggest(name, names) if names else "List it first."
        raise _MistakeError(path, f"{dotted(path)} is '{name}', but no arm above has that name. {hint}")
    chosen = [cell for cell in cells if all(_is(cell.settings, key, value) for key, value in wanted.items())]
    if len(chosen) != 1:
        example = (chosen or cells)[0].name.replace("=", ": ").replace("[", ", ", 1).removesuffix("]")
        raise _MistakeError(
            path,
            f"{dotted(path)} fits {len(chosen)} of the {len(cells)} cells of '{name}', and should fit one. "
            f"Pick it by its settings, as in {{name: {example}}}.",
        )
    return chosen[0]


def _is(settings: Mapping[str, Any], key: str, text: str) -> bool:
    try:
        return float(text) == settings[key]
    except (KeyError, ValueError):
        return key in settings and text.lower() == spell(settings[key]).lower()


def _claim(claim: Claim, path: KeyPath, drafts: Sequence[PlannedCell], base: Path) -> sealed.SealedClaim:
    ((name, rule),) = claim.rules.items()
    place = (*path, name)
    cell = _select(rule.arm, (*place, "arm"), drafts)
    over = _select(rule.over, (*place, "over"), drafts) if isinstance(rule, Beats) else None
    if fault := next(_faults(cell, over), None):
        raise _MistakeError(place, f"The claim '{claim.id}' {fault}")
    if isinstance(rule, Matches):
        _require_percentage(rule.value, cell, (*place, "value"))
    return sealed.SealedClaim(
        id=claim.id,
        headline=claim.headline,
        rule=name,
        cell=cell.name,
        value=_threshold(rule),
        over=over and over.name,
        source_text=_find_quotation(claim.source, (*path, "source"), base) if claim.source else None,
    )


def _require_percentage(score: Decimal | float | None, cell: PlannedCell, path: KeyPath) -> None:
    """Results folders hold fractions, and one copied into a plan would decide a verdict that cannot be undone."""
    if cell.spec and score is not None and (0 < score < 1 or not 0 <= score <= 100):
        raise _MistakeError(path, f"{dotted(path)} is {score}, but scores here are percentages, such as 70.3.")


def _threshold(rule: Matches | Precision | Beats) -> Decimal:
    return rule.value if isinstance(rule, Matches) else rule.gate if isinstance(rule, Precision) else rule.margin


def _faults(cell: PlannedCell, over: PlannedCell | None) -> Iterator[str]:
    other = over or cell
    for one in (cell, other):
        if one.arm.role == "diagnostic":
            yield f"uses the diagnostic arm '{one.arm.name}', whose runs never enter a claim."
    if cell is over:
        yield f"compares '{cell.name}' with itself."
    if len(set(cell.runs) & set(other.runs)) < 2:
        yield f"needs at least two run ids{' that both arms have' * bool(over)}, or there is no interval."
    if cell.spec and other.spec and (keys := varying([cell.draw, other.draw])):
        yield f"pairs runs that differ in {', '.join(keys)}. Paired arms need the same data, split, noise and seeds."


def _find_quotation(source: ClaimSource, path: KeyPath, base: Path) -> str | None:
    """The digest of the source's text, once the quotation is found in it."""
    if not source.file:
        return None
    try:
        content = (base / user_path(source.file)).read_bytes()
        text = content.decode("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        reason = getattr(error, "strerror", "it is not UTF-8 text")
        raise _MistakeError((*path, "file"), f"{source.file} cannot be read: {reason}.") from None
    if _plain(source.quotation) not in _plain(text):
        message = f"The quotation {source.quotation!r} is not in {source.file}. Copy it from there."
        raise _MistakeError((*path, "quotation"), message)
    return sha256(content)


def _plain(text: str) -> str:
    """Without the line breaks and ligatures of text taken from a PDF."""
    return " ".join(unicodedata.normalize("NFKC", text).split())
