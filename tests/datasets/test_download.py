"""Where raw files are found, and what happens when fetching or reading them goes wrong."""

import gzip
import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support import DATA, needs_data

from noisegraph import __version__
from noisegraph.core.errors import InputError
from noisegraph.core.registry import lookup
from noisegraph.datasets import DatasetConfig, load

HTML = b"<!DOCTYPE html><html><body>Quota exceeded</body></html>"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


def load_from(root, name, **settings):
    return load(DatasetConfig(name=name, root=str(root), **settings))


def put(files, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        (folder / Path(path).name).write_bytes(content)


def kept(tmp_path):
    return [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".lock"]


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("pubmed", "pubmed"),
        ("pubmed", "pubmed/Pubmed/raw"),
        ("pubmed", "PubMed/raw"),
        ("pubmed", "Planetoid/PubMed/raw"),
        ("roman-empire", "roman-empire/roman_empire/raw"),
        ("amazon-photo", "amazon-photo/Photo/raw"),
        ("amazon-photo", "Photo/raw"),
        ("flickr", "flickr/flickr/raw"),
        ("pattern", "pattern/PATTERN/raw"),
        ("coco-sp", "coco-sp/raw"),
        ("web-fraud", "web-fraud/raw/web-fraud"),
    ],
)
def test_files_in_a_known_layout_are_used_and_left_alone(name, layout, sample, root):
    put(sample(name), root / layout)
    before = sorted(root.rglob("*"))
    assert load_from(root, name).num_classes >= 2
    assert sorted(root.rglob("*")) == before


def test_the_default_root(sample, tmp_path, monkeypatch):
    put(sample("dblp"), tmp_path / "data" / "dblp")
    put(sample("questions"), tmp_path / "elsewhere" / "questions")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NOISEGRAPH_DATA", raising=False)
    assert load(DatasetConfig(name="dblp")).num_classes == 3
    monkeypatch.setenv("NOISEGRAPH_DATA", "elsewhere")
    assert load(DatasetConfig(name="questions")).num_classes == 3


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=needs_data(n)) for n in ("cora", "citeseer", "minesweeper", "tolokers", "amazon-photo")],
)
def test_upstream_bytes_pass_their_checksums(name, publish, root):
    publish(
        name,
        {file: (DATA / name / file).read_bytes() for file in lookup("dataset", name).target.source.files},
    )
    assert len(load_from(root, name).labels) == lookup("dataset", name).traits["nodes"]


@pytest.mark.skipif(not list(DATA.glob("amazon-computers/*.gz")), reason="needs the gzipped upstream file")
def test_a_recompressed_copy_has_the_digest_of_the_download(publish, root):
    file = "amazon_electronics_computers.npz"
    publish("amazon-computers", {file: gzip.decompress((DATA / "amazon-computers" / f"{file}.gz").read_bytes())})
    assert load_from(root, "amazon-computers").digest == load_from(DATA, "amazon-computers").digest


def test_no_network_gives_the_files_their_address_and_their_place(root, tmp_path):
    with pytest.raises(InputError, match="could not be reached") as caught:
        load_from(root, "cora")
    for fact in ("ind.cora.allx", "ind.cora.test.index", "http://127.0.0.1:", str(root / "cora")):
        assert fact in str(caught.value)
    assert not kept(tmp_path)
    assert not (root / "cora").exists()


@pytest.mark.parametrize("name", ["pubmed", "questions", "dblp", "flickr", "web-fraud"])
@pytest.mark.parametrize("fault", ["dropped", "short", "html", "missing"])
def test_a_bad_download_keeps_nothing_and_the_next_one_works(name, fault, publish, upstream, root, tmp_path):
    publish(name)
    last = list(upstream.replies)[-1]
    upstream.cut = fault == "dropped"
    upstream.replies[last] = {"short": upstream.replies[last][:-2], "html": HTML, "missing": None}.get(
        fault, upstream.replies[last]
    )
    with pytest.raises(InputError, match={"dropped": "cut short", "missing": "404"}.get(fault, "expected format")):
        load_from(root, name)
    assert not kept(tmp_path)

    upstream.cut = False
    publish(name)
    assert load_from(root, name).num_classes == 3


def test_a_server_that_refuses_the_default_agent_of_requests_serves_us(publish, upstream, root, monkeypatch):
    handler, agents = upstream.RequestHandlerClass, []
    serve = handler.do_GET

    def serve_named_programs(request):
        agents.append(request.headers["User-Agent"])
        request.send_error(403) if "python-requests" in agents[-1] else serve(request)

    monkeypatch.setattr(handler, "do_GET", serve_named_programs)
    publish("web-fraud")
    assert load_from(root, "web-fraud").num_classes == 3
    assert agents == [f"noisegraph/{__version__}"]


def test_a_well_formed_file_with_the_wrong_checksum_is_refused(publish, root, tmp_path):
    publish("minesweeper")
    with pytest.raises(InputError, match=r"minesweeper\.npz has the wrong checksum"):
        load_from(root, "minesweeper")
    assert not kept(tmp_path)


def test_a_zip_without_the_files_is_refused(publish, root):
    publish("flickr", {"flickr.attr/readme.txt": b"moved"})
    with pytest.raises(InputError, match=r"does not hold attrs\.npz"):
        load_from(root, "flickr")


def test_a_download_after_a_kill_fills_the_gaps_and_overwrites_nothing(publish, root):
    files = publish("flickr")
    mine = files["flickr.attr/labels.txt"].replace(b"\t3", b"\t2")
    put({"labels.txt": mine}, root / "flickr")
    put({"attrs.npz": b"half"}, root / ".flickr.part")
    assert load_from(root, "flickr").num_classes == 2
    assert not (root / ".flickr.part").exists()


def test_a_read_only_root_sends_the_download_to_the_cache(publish, upstream, root, monkeypatch):
    publish("dblp")
    root.mkdir(mode=0o555)
    if os.access(root, os.W_OK):  # the superuser may write anywhere
        monkeypatch.setattr(os, "access", lambda path, mode: bool(Path(path).stat().st_mode & 0o200))
    assert load_from(root, "dblp").digest == load_from(root, "dblp").digest
    assert len(upstream.requests) == 1
    assert not list(root.iterdir())


def test_progress_shows_on_a_terminal_only(publish, tmp_path, capsys, monkeypatch):
    publish("dblp")
    load_from(tmp_path / "a", "dblp")
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    load_from(tmp_path / "b", "dblp")
    assert "100%" in capsys.readouterr().err


def test_a_damaged_file_is_reported_and_kept(root):
    put({"dblp.npz": HTML}, root / "dblp")
    with pytest.raises(InputError, match="expected format") as caught:
        load_from(root, "dblp")
    assert str(root / "dblp") in str(caught.value)
    assert (root / "dblp" / "dblp.npz").read_bytes() == HTML


class Call:
    """Unpickles as `function(*arguments)`."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def saved(save, *values, **named):
    buffer = io.BytesIO()
    save(*values, buffer, **named)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "file", "wrap"),
    [
        ("pubmed", "ind.pubmed.graph", pickle.dumps),
        ("pattern", "PATTERN_v2.pt", lambda payload: saved(torch.save, payload)),
        ("coco-sp", "train.pickle", pickle.dumps),
        (
            "coco-sp",
            "val.pickle",
            lambda p: pickle.dumps(Call(torch.storage._load_from_bytes, saved(torch.save, p))),
        ),
        ("questions", "questions.npz", lambda payload: saved(np.savez, node_features=np.array(payload))),
    ],
)
def test_a_pickle_cannot_run_code(name, file, wrap, sample, root, tmp_path):
    put(sample(name), root / name)
    put({file: wrap(Call(os.mkdir, str(tmp_path / "ran")))}, root / name)
    with pytest.raises(InputError, match=r"refused to unpickle|Object arrays cannot be loaded"):
        load_from(root, name)
    assert not (tmp_path / "ran").exists()


FIRST_LOAD = """
import sys
from dataclasses import replace
from noisegraph.datasets import DatasetConfig, load
from noisegraph.core.registry import lookup

assert not {"torch", "pandas", "sklearn", "pooch"} & set(sys.modules)
benchmark = lookup("dataset", "pubmed").target
benchmark.source = replace(benchmark.source, url=sys.argv[1])
print("ready", flush=True)
sys.stdin.read()
print(load(DatasetConfig(name="pubmed", root=sys.argv[2])).digest)
"""


def test_two_processes_share_one_first_download(publish, upstream, root):
    files = publish("pubmed")
    command = [sys.executable, "-c", FIRST_LOAD, lookup("dataset", "pubmed").target.source.url, root]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as first, subprocess.Popen(command, **pipes) as second:
        assert first.stdout.readline() == second.stdout.readline() == "ready\n"
        first.stdin.close()
        second.stdin.close()
        assert first.stdout.read() == second.stdout.read() == load_from(root, "pubmed").digest + "\n"
    assert len(upstream.requests) == len(files)


def test_a_download_has_the_permissions_of_any_new_file(publish, root):
    publish("dblp")
    load_from(root, "dblp")
    (root / "other").touch()
    assert (root / "dblp" / "dblp.npz").stat().st_mode == (root / "other").stat().st_mode
