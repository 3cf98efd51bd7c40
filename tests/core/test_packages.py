"""Without pymetis or scikit-network, only the feature that needs it is refused, with a way out."""

import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support import tiny_config

from noisegraph import run_experiment, run_sweep
from noisegraph.core.errors import InputError

CLUSTER = {"batch_size": 50, "sampler": "cluster", "sampler_params": {"num_parts": 7}}
LOUVAIN = {"method": "community_defense"}


@pytest.fixture
def _absent(monkeypatch):
    for module in ("pymetis", "sknetwork"):
        monkeypatch.setitem(sys.modules, module, None)


@pytest.mark.usefixtures("_absent")
@pytest.mark.parametrize(
    ("training", "advice"), [(CLUSTER, "pip install pymetis.*graphsaint"), (LOUVAIN, "pip install scikit-n.*spectral")]
)
def test_the_error_names_the_package_and_an_alternative(training, advice):
    with pytest.raises(InputError, match=advice):
        run_experiment(tiny_config(training=training, dataset={"num_nodes": 203}))


@pytest.mark.usefixtures("_absent")
@pytest.mark.parametrize(
    "blocks",
    [
        {"training": CLUSTER | {"sampler": "graphsaint"}},
        {"training": {"sampler": "cluster"}},
        {"training": CLUSTER | {"method": "nrgnn"}},
        {"training": LOUVAIN, "community_defense_params": {"community_method": "spectral"}},
    ],
    ids=["another sampler", "no batch size", "a method without batches", "spectral clustering"],
)
def test_what_does_not_use_them_still_runs(blocks):
    assert 0 < run_experiment(tiny_config(**blocks))["test_cls"]["accuracy"] <= 1


@pytest.mark.parametrize(
    ("system", "machine", "python", "expected"),
    [
        ("linux", "x86_64", "3.11", {"pymetis", "scikit-network"}),
        ("linux", "x86_64", "3.13", {"pymetis", "scikit-network"}),
        ("linux", "x86_64", "3.14", {"pymetis"}),
        ("linux", "aarch64", "3.13", {"scikit-network"}),
        ("darwin", "arm64", "3.13", {"pymetis", "scikit-network"}),
        ("win32", "AMD64", "3.13", {"scikit-network"}),
        ("win32", "AMD64", "3.14", set()),
    ],
)
def test_they_are_required_where_they_have_wheels(system, machine, python, expected):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    platform = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    requirements = map(Requirement, project["dependencies"])
    assert {one.name for one in requirements if one.marker and one.marker.evaluate(platform)} == expected


@pytest.mark.usefixtures("_absent")
@pytest.mark.parametrize(
    "training",
    [
        CLUSTER | {"sampler": {"sweep": ["neighbor", "cluster"]}},
        {"method": {"sweep": ["standard", "community_defense"]}},
    ],
)
def test_a_sweep_is_refused_before_any_training(training, tmp_path):
    with pytest.raises(InputError, match="pip install"):
        run_sweep(tiny_config(training=training), tmp_path)
    assert not list(tmp_path.rglob("run_*"))
