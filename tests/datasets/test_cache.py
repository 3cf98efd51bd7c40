"""The cache of parsed graphs returns what a fresh parse would, whatever has happened to it."""

import hashlib
import os
import time

import numpy as np
import pytest
import torch

from noisegraph.datasets import DatasetConfig, cache, load
from noisegraph.datasets.benchmark import Benchmark


@pytest.fixture
def config(sample, tmp_path):
    (tmp_path / "pubmed").mkdir()
    for file, content in sample("pubmed").items():
        (tmp_path / "pubmed" / file).write_bytes(content)
        os.utime(tmp_path / "pubmed" / file, (1e9, 1e9))
    return DatasetConfig(name="pubmed", root=str(tmp_path))


def content(dataset):
    arrays = (dataset.features.toarray(), dataset.edge_index, dataset.labels, *dataset.split)
    return [array.tobytes() for array in arrays], dataset.num_classes, dataset.normalized, dataset.digest


def test_a_warm_load_neither_parses_nor_hashes(config, monkeypatch):
    first = load(config)
    monkeypatch.delattr(Benchmark, "_parse")
    monkeypatch.delattr(hashlib, "file_digest")
    assert content(load(config)) == content(first)


@pytest.mark.filterwarnings("error")
def test_torch_can_write_to_the_arrays_without_harming_the_cache(config):
    expected = content(load(config))
    torch.from_numpy(load(config).labels).zero_()
    assert content(load(config)) == expected


@pytest.mark.parametrize("file", ["labels.npy", "train.npy", "indices.npy", "header.json", "fingerprint"])
@pytest.mark.parametrize("damage", ["delete", "truncate", "overwrite"])
def test_a_damaged_entry_is_rebuilt(file, damage, config, tmp_path):
    expected = content(load(config))
    (path,) = (tmp_path / "cache").rglob(file)
    whole = path.read_bytes()
    if damage == "delete":
        path.unlink()
    else:
        path.write_bytes(whole[:-8] if damage == "truncate" else whole[:-8] + b"\xff" * 8)
        os.utime(path, (2e9, 2e9))  # as if in a later clock tick
    assert content(load(config)) == expected
    assert path.stat().st_size == len(whole)


def test_an_edit_of_the_same_size_and_date_is_noticed(config, tmp_path):
    before = load(config)
    path = tmp_path / "pubmed" / "ind.pubmed.test.index"
    path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))
    os.utime(path, (1e9, 1e9))
    after = load(config)
    assert after.digest != before.digest
    assert not np.array_equal(after.labels, before.labels)


def test_the_digest_follows_the_content_and_not_the_settings(config):
    def digest(**changes):
        return load(config.model_copy(update=changes)).digest

    assert len({digest(), digest(normalize=False), digest(raw_self_loops=True)}) == 3
    assert digest(max_graphs=3, split_seed=1) == digest()


def test_an_unusable_cache_costs_only_a_warning(config, tmp_path, monkeypatch, caplog):
    expected = content(load(config))
    (tmp_path / "file").touch()
    monkeypatch.setenv("NOISEGRAPH_CACHE", str(tmp_path / "file" / "cache"))
    assert content(load(config)) == expected
    assert "NOISEGRAPH_CACHE" in caplog.text


def test_the_least_recently_used_entries_are_evicted(config, tmp_path, monkeypatch):
    def entries():
        return {header.parent for header in (tmp_path / "cache").rglob("header.json")}

    def entry_of(max_graphs, days_ago):
        before = entries()
        load(config.model_copy(update={"max_graphs": max_graphs}))
        (entry,) = entries() - before
        os.utime(entry, (time.time() - 86_400 * days_ago,) * 2)
        return entry

    used_again, stale, recent = entry_of(None, 9), entry_of(1, 5), entry_of(2, 2)
    stale.parent.with_name("graphs-v1").mkdir()
    stale.rename(stale.parent.with_name("graphs-v1") / stale.name)
    held = load(config)
    expected = content(held)
    monkeypatch.setattr(cache, "MAX_BYTES", 2.5 * sum(path.stat().st_size for path in recent.iterdir()))
    new = entry_of(3, 0)
    assert entries() == {used_again, recent, new}

    monkeypatch.setattr(cache, "MAX_BYTES", 0)
    newest = entry_of(4, 0)
    assert entries() == {used_again, new, newest}  # Today's may be in use.
    assert content(held) == expected


def test_an_entry_that_vanishes_while_it_is_read_is_rebuilt(config, monkeypatch):
    expected, fingerprint = content(load(config)), cache._fingerprint

    def fingerprint_then_lose_the_split(entry, files):
        monkeypatch.setattr(cache, "_fingerprint", fingerprint)
        result = fingerprint(entry, files)
        (entry / "train.npy").unlink()
        return result

    monkeypatch.setattr(cache, "_fingerprint", fingerprint_then_lose_the_split)
    assert content(load(config)) == expected
