"""Every page of the manual works as written, and its generated parts, names and links are current."""

import gc
import logging
import pkgutil
import re
import shlex
import sys
import tomllib
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from unittest import mock

import manual
import pandas as pd
import pytest
import yaml
from generate import regenerated
from manual import PAGES, TINY, tokens
from support import ROOT, tiny_config

import noisegraph
from noisegraph.config import load_config, open_config
from noisegraph.config.spec import BLOCKS
from noisegraph.core.registry import COMPONENTS

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    """An empty working folder, offline. What a command or a plug-in does to this process is undone."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("NOISEGRAPH_DATA", str(tmp_path / "data"))
    monkeypatch.setattr("pooch.HTTPDownloader", lambda **_: pytest.fail("The page would download a dataset."))
    monkeypatch.setattr("webbrowser.open", lambda address: True)
    logger = logging.getLogger("noisegraph")
    monkeypatch.setattr(logger, "handlers", [])
    level = logger.level
    with ExitStack() as stack:
        for table in COMPONENTS.values():
            stack.enter_context(mock.patch.dict(table))
        yield
    logger.setLevel(level)
    gc.unfreeze()


def own_graph(**columns):
    manual.run("noisegraph audit --example .")
    pd.read_csv("nodes.csv").assign(**columns).to_csv("nodes.csv", index=False)


def for_your_graph(monkeypatch):
    own_graph(author="someone", part=["train", "train", "val", "test"] * 100)


def for_auditing(monkeypatch):
    import networkx as nx
    from torch_geometric.datasets import KarateClub

    own_graph()
    noisegraph.run_sweep(TINY)
    tables = {name: pd.read_csv(f"{name}.csv", dtype=str) for name in ("edges", "nodes")}
    truth = pd.read_csv("answers.csv", index_col=0).section
    return {"graph": nx.karate_club_graph(), "data": KarateClub()[0], "true_label": truth.get, **tables}


def for_builder(monkeypatch):
    manual.run("noisegraph init")


def for_clusters(monkeypatch):
    """There is no SLURM here, so the snippet's call is only checked against the function's signature."""
    monkeypatch.setitem(sys.modules, "dask_jobqueue", mock.MagicMock())
    monkeypatch.setitem(vars(noisegraph), "run_sweep", mock.create_autospec(noisegraph.run_sweep))


def for_reports(monkeypatch):
    for folder, method in (("results", "standard"), ("more", "gce")):
        noisegraph.run_sweep(tiny_config(training={"method": method}), folder)


def for_studies(monkeypatch):
    Path("studies").mkdir()
    Path("benchmarks").symlink_to(ROOT / "benchmarks")
    demo = manual.shrunk_plan(open_config(ROOT / "studies" / "demo.yaml").content)
    Path("studies/demo.yaml").write_text(yaml.safe_dump(demo))
    Path("reply.txt").write_text("Thank you.")


GIVEN = {
    "auditing": for_auditing,
    "builder": for_builder,
    "clusters": for_clusters,
    "reports": for_reports,
    "studies": for_studies,
    "your-graph": for_your_graph,
}
"""What a page takes its reader to have. Each writes those files, and returns those variables."""


@every_page
def test_a_page_runs_from_top_to_bottom(page, monkeypatch):
    names = GIVEN[page.stem](monkeypatch) if page.stem in GIVEN else None
    manual.follow(page, names or {})
    if page.stem == "auditing":
        assert_the_guide_left_fewer_wrong_labels()


def assert_the_guide_left_fewer_wrong_labels():
    nodes, answers = (pd.read_csv(name, index_col=0) for name in ("checked-audit/corrected.csv", "news/answers.csv"))
    nodes = nodes.dropna(subset="section")
    wrong = nodes[["section", "corrected_label", "best_label"]].ne(answers.section[nodes.index], axis=0).sum()
    assert wrong.best_label <= wrong.corrected_label < wrong.section == 24
    assert wrong.best_label < wrong.section / 3


@pytest.mark.parametrize(
    ("language", "code", "complaint"),
    [
        ("sh", "noisegraph list nothing", "noisegraph list nothing"),
        ("sh", "noisegraph run -c configs/cora.yaml --runs 3", "--runs"),
        ("sh", "noisegraph study stamp studies/demo.yaml", "stamp"),
        ("sh", "noisegraph run -c configs/gone.yaml", "gone"),
        ("sh", "python benchmarks/sieve.py speed --quickly", "did not match"),
        ("sh", "make coffee", "coffee"),
        ("sh", "pip install '.[gpu]'", "gpu"),
        ("console", "$ frobnicate", "Nothing checks"),
        ("yaml", "dataset: {name: cora, normalise: true}", "normalise"),
        ("python", "import noisegraph; noisegraph.run_experiment({'model': {}})", "model.name"),
        ("toml", "a = 1", "Nothing checks"),
    ],
)
def test_a_wrong_block_is_caught(language, code, complaint, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```{language}\n{code}\n```")
    with pytest.raises(Exception, match=complaint):
        manual.follow(page, {})


def test_the_configuration_page_counts_its_cells_rightly():
    counts = []
    for block in (token for token in tokens(ROOT / "docs" / "configuration.md") if token.info == "yaml"):
        Path("config.yaml").write_text(block.content, encoding="utf-8")
        counts.append(len(load_config("config.yaml")))
    assert counts == [1, 12]


@every_page
def test_the_commands_settings_and_functions_in_the_prose_exist(page):
    for code in (token.content for token in tokens(page) if token.type == "code_inline"):
        if re.match(r"noisegraph |python benchmarks/|make ", code):
            manual.check(shlex.split(code), whole=False)
        elif (name := re.match(r"noisegraph(\.\w+)+", code)) and code != "noisegraph.plugins":
            pkgutil.resolve_name(name[0])
        elif (key := re.match(r"(\w+)\.(\w+)(:|$)", code)) and key[1] in BLOCKS:
            assert key[2] in {*BLOCKS[key[1]].model_fields, "per_method"}, code
        elif re.fullmatch(r"(benchmarks|configs|docs|examples|src|studies|tests)/[\w./-]*", code):
            assert (ROOT / code).exists(), code


@every_page
def test_generated_parts_are_current(page):
    text = page.read_text(encoding="utf-8")
    assert regenerated(text) == text, "Run `make docs`."


def links(page):
    """The file and the anchor of each relative link and picture."""
    addresses = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    parts = (address.partition("#") for address in addresses if address and "://" not in address)
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in parts]


@cache
def anchors(page):
    found = tokens(page)
    headings = (found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open")
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@every_page
def test_links_lead_somewhere_and_no_row_has_left_its_table(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file)
    assert [token.content for token in tokens(page) if token.type == "inline" and token.content[:2] == "| "] == []


def test_the_readme_leads_to_every_page():
    assert set((ROOT / "docs").glob("*.md")) <= {file for file, _ in links(ROOT / "README.md")}


def test_the_architecture_page_shows_the_layers_that_are_checked_and_files_that_exist():
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.*?) \|", text.partition("## Layers")[2].partition("\n## ")[0], re.MULTILINE)
    contract = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]
    checked = [set(re.findall(r"\w+", layer)) - {"_version"} for layer in contract["layers"]]
    assert [set(re.findall(r"\w+", row)) for row in rows] == checked
    assert [name for name in re.findall(r"`([\w/]+\.py)`", text) if not (ROOT / "src/noisegraph" / name).exists()] == []


def test_every_method_names_its_paper():
    methods = COMPONENTS["method"].values()
    assert [method.name for method in methods if method.built_in and "Paper: " not in method.description] == [
        "standard"
    ]
