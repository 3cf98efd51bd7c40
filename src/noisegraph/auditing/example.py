"""A small made-up graph to try an audit on: articles that link to each other, some filed under the wrong section."""

from pathlib import Path

import numpy as np

from noisegraph.core.errors import InputError
from noisegraph.reports.escape import csv_text

_WORDS = {
    "sport": "final coach league goal season derby transfer striker marathon medal stadium referee",
    "science": "genome telescope fossil quantum vaccine climate enzyme orbit neuron glacier laser microbe",
    "business": "merger shares profit tariff startup bank inflation retail investor exports pension factory",
    "culture": "novel gallery opera festival poet cinema album theatre museum ballet sculptor biennale",
}
_ANY = "new big first last year week city report plan record world future story question change"
_ARTICLES, _WRONG, _BLANK, _LINKS = 400, 24, 20, 1200


def write_example(folder: Path) -> list[Path]:
    """Write edges.csv, nodes.csv and features.csv, and answers.csv with the true sections."""
    rng, sections = np.random.default_rng(0), list(_WORDS)
    ids, truth = [f"A{i:03d}" for i in range(_ARTICLES)], np.arange(_ARTICLES) % len(sections)
    given, order = truth.copy(), rng.permutation(_ARTICLES)
    given[order[:_WRONG]] = (truth[order[:_WRONG]] + rng.choice([1, 1, 1, 2, 3], _WRONG)) % len(sections)
    labels = np.array(sections)[given]
    labels[order[-_BLANK:]] = ""

    def title(section: str) -> str:
        own, other = (rng.choice(_WORDS[name].split()) for name in (section, rng.choice([section, *sections])))
        return " ".join(rng.permutation([own, other, *rng.choice(_ANY.split(), 2, replace=False)])).capitalize()

    sources = rng.integers(_ARTICLES, size=_LINKS)
    akin = truth[sources] + len(sections) * rng.integers(_ARTICLES // len(sections), size=_LINKS)
    targets = np.where(rng.random(_LINKS) < 0.8, akin, rng.integers(_ARTICLES, size=_LINKS))
    lengths, pictures = rng.normal(600 + 120 * truth, 150).round().astype(int), rng.poisson(4 - truth)
    contents = {
        "edges.csv": csv_text(("source", "target"), ((ids[a], ids[b]) for a, b in zip(sources, targets, strict=True))),
        "nodes.csv": csv_text(
            ("id", "title", "section"), zip(ids, (title(sections[c]) for c in truth), labels, strict=True)
        ),
        "features.csv": csv_text(("id", "words", "pictures"), zip(ids, lengths, pictures, strict=True)),
        "answers.csv": csv_text(("id", "section"), zip(ids, np.array(sections)[truth], strict=True)),
    }
    if taken := [folder / name for name in contents if (folder / name).exists()]:
        raise InputError(f"{taken[0]} already exists. Name another folder for the example.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        (folder / name).write_bytes(content.encode())
    return [folder / name for name in contents]
