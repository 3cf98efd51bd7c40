"""Turning a sealed plan back into what can be run on this machine, if that is still what was pinned."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noisegraph.config import Spec, load_config
from noisegraph.errors import InputError
from noisegraph.executors import dataset_for
from noisegraph.provenance import generator
from noisegraph.records import FILE_KEYS
from noisegraph.study import pins
from noisegraph.study.privacy import PLAN, restored
from noisegraph.study.sealed import Sealed


@dataclass(frozen=True)
class Setting:
    """A plan that is ready to run.

    Attributes:
        base: The folder that the plan's paths start from.
        specs, generators: For each cell that trains.
    """

    plan: Sealed
    base: Path
    specs: Mapping[str, Spec]
    generators: Mapping[str, Mapping[str, Any]]

    def changes(self, name: str) -> list[str]:
        command = self.plan.cells[name].command
        then = {name: self.plan.pins["files"].get(name, "") for name in (command.pin if command else [])}
        return pins.changes({"files": then}, {"files": pins.files(then, self.base)})


def prepare(plan: Sealed, names: Iterable[str], base: Path | None, allow_code: bool) -> Setting:
    """Load what these cells need. Without `base`, paths start from the current folder.

    Raises:
        InputError: They run code that is not allowed, or their files, plug-ins or data have changed.
    """
    cells = {name: plan.cells[name] for name in names}
    outside = {
        name: cell.command.pin if cell.command else (cell.config or {})["plugins"] for name, cell in cells.items()
    }
    if not allow_code and (name := next((n for n in cells if cells[n].command or outside[n]), None)):
        command = cells[name].command
        what = f"the command {command.args}" if command else f"the plug-ins {outside[name]}"
        raise InputError(f"The arm '{name}' runs {what}. If you trust the record, add --allow-code (allow_code=True).")
    folder = (base or Path()).resolve()
    require_files(plan, {file for files in outside.values() for file in files}, folder)  # Before any is imported.

    specs, generators, now = {}, {}, dict[str, dict[str, str]](data={}, plugins={})
    for name, cell in cells.items():
        if cell.config is None:
            continue
        config = map_texts(cell.config, lambda text: restored(text, folder))
        if base is None:  # A stranger does not choose where a download goes.
            config["dataset"]["root"] = None
        if absent := [key for key in FILE_KEYS if (path := config["dataset"].get(key)) and not Path(path).exists()]:
            missing = (f"The file {cell.config['dataset'][key]} is missing." for key in absent)
            refuse_changes([*missing, _where_paths_start(folder)])
        (specs[name],) = load_config(config)
        if cell.data not in now["data"]:
            now["data"][cell.data] = dataset_for(specs[name]).digest
        generators[name] = generator(specs[name], now["data"][cell.data])
        now["plugins"] |= generators[name]["plugins"]
    then = {kind: {key: value for key, value in plan.pins[kind].items() if key in now[kind]} for kind in now}
    refuse_changes(pins.changes(then, now))
    return Setting(plan, folder, specs, generators)


def require_files(plan: Sealed, names: Iterable[str], base: Path) -> None:
    then = {name: plan.pins["files"].get(name, "") for name in names}
    if changes := pins.changes({"files": then}, {"files": pins.files(then, base)}):
        refuse_changes([*changes, _where_paths_start(base)])


def refuse_changes(changes: list[str]) -> None:
    if changes:
        lines = ["This is not what was sealed.", *changes, "Restore it, or seal the plan again as a new record."]
        raise InputError("\n".join(lines))


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of nested lists and dicts, with each string among the values changed."""
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _where_paths_start(base: Path) -> str:
    return f"{PLAN} is taken to be {base}; --base (base=) names another folder."
