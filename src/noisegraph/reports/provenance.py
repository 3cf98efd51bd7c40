"""The settings and versions behind a report."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from noisegraph.reports.cells import StoredCell, grouped
from noisegraph.reports.groups import shared_settings, spell


def settings(cells: Sequence[StoredCell]) -> dict[str, str]:
    """Every setting outside the methods' own blocks, with each value that it takes."""
    return _values(shared_settings(cell) for cell in cells)


def particular(cells: Sequence[StoredCell], keys: Iterable[str]) -> dict[str, str]:
    """The values that these cells give to `keys`, where they give any."""
    return _values({key: cell.settings[key] for key in keys if key in cell.settings} for cell in cells)


def method_settings(cells: Sequence[StoredCell]) -> dict[str, dict[str, str]]:
    found = {}
    for method, own in sorted(grouped(cells, lambda cell: cell.method).items()):
        block = f"{method}_params."
        values = _values(cell.settings for cell in own)
        found[method] = {key.removeprefix(block): text for key, text in values.items() if key.startswith(block)}
    return {method: values for method, values in found.items() if values}


def versions(cells: Sequence[StoredCell]) -> dict[str, str]:
    """The programs, libraries and devices of the complete runs, their revisions, and the digests of data and code."""
    facts = []
    for cell in cells:
        for run in cell.complete.values():
            generator = run.header.get("generator", {})
            facts.append({cell.source: generator.get("version", "unknown version"), **generator.get("libraries", {})})
        if cell.generator.get("data"):
            facts.append({f"digest of {cell.dataset}": cell.generator["data"][:12]})
        if revisions := cell.generator.get("revisions"):
            facts.append({f"revision of {part}": revision for part, revision in revisions.items()})
            facts.append({f"digest of {name}": code[:12] for name, code in cell.generator.get("plugins", {}).items()})
        elif cell.code:
            facts.append({"digest of code": cell.code[:12]})
    devices = Counter(run.header.get("device", "unknown") for cell in cells for run in cell.complete.values())
    by_device = ", ".join(f"{device}: {count:,}" for device, count in devices.items())
    found = sorted(_values(facts).items(), key=lambda item: (" of " in item[0], item[0]))
    return {"runs by device": by_device, **dict(found)}


def _values(mappings: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    seen: dict[str, dict[str, None]] = {}
    for mapping in mappings:
        for key, value in mapping.items():
            seen.setdefault(key, {})[spell(value)] = None
    return {key: ", ".join(values) for key, values in seen.items()}
