"""Validating the cells of a config. Cells share their blocks, so each variant of a block is validated once."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from noisegraph.config import axes
from noisegraph.config.checks import rules_with
from noisegraph.config.document import KeyPath, dotted
from noisegraph.config.messages import Problem, explain, unknown_key
from noisegraph.config.spec import BLOCKS, CHOICES, OWN_NAME, Options, Spec
from noisegraph.core.errors import InputError
from noisegraph.core.files import user_path
from noisegraph.core.registry import COMPONENTS, Component, lookup
from noisegraph.core.rules import Rule
from noisegraph.datasets import DatasetConfig, files_digest
from noisegraph.params import BaseParams
from noisegraph.results.records import FILE_KEYS, flatten, result_settings


@dataclass(frozen=True)
class _Block:
    """One valid variant of one block.

    Attributes:
        settings: Its values, with the defaults filled in.
        changes: Its share of `Spec.changes`.
        facts: What it gives the rules to read.
        components: Those that it chooses.
        open_rules: For each choice of components, the positions of the rules that this block does not rule out.
    """

    value: Any
    settings: dict[str, Any]
    changes: dict[str, Any]
    facts: dict[str, Any]
    components: list[Component]
    open_rules: dict[tuple[int, ...], set[int]] = field(default_factory=dict)


@dataclass
class Validator:
    """Validates the cells of one config, collecting problems instead of stopping at the first.

    Attributes:
        own_data: The caller brings the graph, so `dataset.name` is only a label.
        base: The folder to which paths are relative.
    """

    own_data: bool
    base: Path
    problems: dict[Problem, None] = field(default_factory=dict)
    _seen: dict[tuple[str, str], _Block | None] = field(default_factory=dict)
    _rules: dict[tuple[int, ...], list[Rule]] = field(default_factory=dict)
    _contents: dict[DatasetConfig, str] = field(default_factory=dict)

    def cells(self, content: dict[str, Any]) -> list[Spec]:
        """The valid cells, in order."""
        models = BLOCKS | {c.block: c.params for table in COMPONENTS.values() for c in table.values() if c.block}
        valid = [*Options.model_fields, *models]
        self._report(((key,), unknown_key((key,), valid)) for key in content if key not in valid)
        variants = {key: axes.expand(value) for key, value in content.items() if key in valid}
        for name, model in models.items():
            if name in BLOCKS or name in variants:  # Blocks that no cell uses are checked too.
                variants[name] = [
                    self._block(name, model, self._as_meant(name, raw)) for raw in variants.get(name, [None])
                ]
        options = [key for key in variants if key not in models]
        cells = (dict(zip(variants, values, strict=True)) for values in product(*variants.values()))
        specs = (self._cell(cell, self._block("", Options, {key: cell[key] for key in options})) for cell in cells)
        valid_specs = [spec for spec in specs if spec is not None]
        self._report(_shared_folders(valid_specs))
        return valid_specs

    def _cell(self, given: dict[str, Any], options: _Block | None) -> Spec | None:
        main = [given[name] for name in BLOCKS]
        chosen = [component for block in main if block for component in block.components]
        own = {
            c.block: given[c.block] if c.block in given else self._block(c.block, c.params, None)
            for c in chosen
            if c.block
        }
        blocks = [block for block in (options, *main, *own.values()) if block]
        complete = len(blocks) == 1 + len(main) + len(own)
        warnings = self._apply_rules(chosen, blocks, complete)
        if not (options and complete):
            return None
        changes: dict[str, Any] = {}
        for block in blocks:
            changes |= block.changes
        return Spec(
            options.value,
            **{name: given[name].value for name in BLOCKS},
            params={name: block.settings for name, block in own.items() if block},
            changes=changes,
            content=self._content(given["dataset"].value),
            warnings=warnings,
        )

    def _apply_rules(self, chosen: list[Component], blocks: list[_Block], complete: bool) -> tuple[str, ...]:
        """Report a cell's errors and return its warnings. A fact of an invalid block is unknown, and not null."""
        rules = self._open_rules(chosen, blocks)
        facts: dict[str, Any] = {}
        for block in blocks if rules else ():
            facts |= block.facts
        warnings = []
        for rule in (rule for rule in rules if rule.applies(facts)):
            if rule.level == "warning":
                warnings.append(rule.explain(facts))
            elif complete or all(key in facts for key, _, _ in rule.when):
                self._report([(tuple(rule.when[0][0].split(".")), rule.explain(facts))])
        return tuple(warnings)

    def _open_rules(self, chosen: list[Component], blocks: list[_Block]) -> list[Rule]:
        """The rules that no block rules out alone. They are few, so a large sweep has little to try for each cell."""
        choice = tuple(map(id, chosen))
        if choice not in self._rules:
            self._rules[choice] = rules_with(chosen)
        rules = self._rules[choice]
        remaining = set(range(len(rules)))
        for block in reversed(blocks):  # The options come last: they decide few rules, and may have many variants.
            if choice not in block.open_rules:
                block.open_rules[choice] = {index for index, rule in enumerate(rules) if rule.may_apply(block.facts)}
            remaining &= block.open_rules[choice]
            if not remaining:
                break
        return [rules[index] for index in sorted(remaining)]

    def _as_meant(self, name: str, raw: Any) -> Any:
        if name == "dataset" and self._is_own(raw or {}):
            return {"name": OWN_NAME} | self._with_absolute_paths(raw or {})
        return self._for_its_method(raw) if name == "training" else raw

    def _is_own(self, dataset: Any) -> bool:
        """Whether a dataset block stands for the user's own graph, so that its name is only a label."""
        return isinstance(dataset, dict) and (self.own_data or any(dataset.get(key) for key in FILE_KEYS))

    def _with_absolute_paths(self, dataset: dict[str, Any]) -> dict[str, Any]:
        """Links are not followed, since a file's own name says what format it has."""
        paths = {key: path for key in FILE_KEYS if (path := dataset.get(key)) and isinstance(path, str | os.PathLike)}
        files = {key: self.base / user_path(path) for key, path in paths.items()}
        return dataset | {key: str(file.parent.resolve() / file.name) for key, file in files.items()}

    def _content(self, dataset: DatasetConfig) -> str:
        if dataset.files and dataset not in self._contents:
            try:
                self._contents[dataset] = files_digest(dataset)
            except InputError as error:
                self._report([(("dataset",), f"{error} A path is relative to the config file.")])
        return self._contents.get(dataset, "") if dataset.files else ""

    def _for_its_method(self, training: Any) -> Any:
        """The training block with the chosen method's entry of `per_method` merged in."""
        if not isinstance(training, dict) or "per_method" not in training:
            return training
        shared = {key: value for key, value in training.items() if key != "per_method"}
        table, path = training["per_method"] or {}, ("training", "per_method")
        if not (
            isinstance(table, dict) and all(isinstance(own, dict) and "method" not in own for own in table.values())
        ):
            self._report([(path, "training.per_method should give each method its keys, as in {nrgnn: {lr: 0.001}}.")])
            return shared
        merged = {name.strip().lower(): shared | own | {"method": name} for name, own in table.items()}
        for name, own in table.items():
            self._block("training", BLOCKS["training"], own | {"method": name}, (*path, name))
        return merged.get(str(shared.get("method")).strip().lower(), shared)

    def _block(self, name: str, model: type[BaseParams], raw: Any, path: KeyPath | None = None) -> _Block | None:
        """None for one that is not valid. The options at the top level are the block without a name."""
        key = (name, repr(raw))
        if key not in self._seen:
            self._seen[key] = self._validate(name, model, {} if raw is None else raw, path or ((name,) if name else ()))
        return self._seen[key]

    def _validate(self, name: str, model: type[BaseParams], raw: Any, path: KeyPath) -> _Block | None:
        chosen = list(self._chosen(name, model, raw, path))
        try:
            value = model.model_validate(raw)
        except ValidationError as error:
            self._report(explain(error, model, path))
            return None
        if None in chosen:
            return None
        components, prefix = list(filter(None, chosen)), f"{name}." if name else ""
        if isinstance(value, DatasetConfig) and value.normalize is None and components:
            value = value.model_copy(update={"normalize": components[0].traits.get("normalize")})
        settings = value.model_dump(mode="json")
        changes = result_settings(flatten(value.model_dump(mode="json", exclude_defaults=True), prefix))
        if changes.get("dataset.normalize"):  # Only false names a folder. The data's digest tells true from null.
            del changes["dataset.normalize"]
        # An inner block is a fact as a whole too, so that a rule can ask whether dataset.split is set.
        facts = flatten(settings, prefix) | {prefix + key: item for key, item in settings.items()}
        facts |= {f"given.{name}.{key}": key in raw for key in model.model_fields}
        for component in components:
            facts |= flatten(component.traits, f"traits.{component.kind}.")
        return _Block(value, settings, changes, facts, components)

    def _chosen(self, name: str, model: type[BaseParams], raw: Any, path: KeyPath) -> Iterator[Component | None]:
        """The components that a block names, or None for each that does not exist."""
        for kind, (block, key) in CHOICES.items():
            if block != name or not isinstance(raw, dict) or (kind == "dataset" and self._is_own(raw)):
                continue
            if isinstance(choice := raw.get(key, model.model_fields[key].default), str):
                try:
                    yield lookup(kind, choice)
                except InputError as error:
                    self._report([((*path, key), f"{dotted((*path, key))}: {error}")])
                    yield None

    def _report(self, problems: Iterable[Problem]) -> None:
        self.problems |= dict.fromkeys(problems)


def _shared_folders(specs: list[Spec]) -> Iterator[Problem]:
    """Cells that differ only in whether `dataset.normalize` is true or left to the data would be taken for one."""
    if {True, None} <= {spec.dataset.normalize for spec in specs}:
        undecided = {spec.folder for spec in specs if spec.dataset.normalize is None}
        if any(spec.dataset.normalize and spec.folder in undecided for spec in specs):
            yield (
                ("dataset", "normalize"),
                "dataset.normalize is swept over null and true, but null only chooses between true and false. "
                "Sweep £[true, false].",
            )
