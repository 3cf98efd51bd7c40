"""One module holds PyTorch's private names, and a run survives the loss of each."""

import ast
import inspect
from pathlib import Path

import pytest
import torch
from support import tiny_config
from torch import nn

import noisegraph
from noisegraph.core import torch_internals
from noisegraph.graph import flops
from noisegraph.graph.dense import matmul

HOLDER = Path(torch_internals.__file__)
OBJECTS = (torch.ones(1), nn.Module(), torch.optim.Adam.__new__(torch.optim.Adam), torch.optim.Optimizer)
MEMBERS = {name for thing in OBJECTS for name in dir(thing)} | {
    "_optimizer_step_pre_hooks",
    "_optimizer_step_post_hooks",
}


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def private_names(source):
    """What the source imports from PyTorch's private modules, and the private attributes of PyTorch that it reads."""
    nodes, found, from_torch = list(ast.walk(ast.parse(source))), set(), {"torch"}
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            path = [*(getattr(node, "module", None) or "").split("."), *alias.name.split(".")]
            if "torch" in path[:2]:
                from_torch.add(alias.asname or alias.name)
                found |= {part for part in path if is_private(part) or part == "weak"}
    for node in nodes:
        if isinstance(node, ast.Attribute) and is_private(node.attr):
            is_torchs = ast.unparse(node).split(".")[0] in from_torch
            found |= {node.attr} if is_torchs or node.attr in MEMBERS - own else set()
    return found


@pytest.mark.parametrize(
    "source",
    [
        "torch._C.f()",
        "torch.ops.mkldnn._linear_pointwise()",
        "x._version",
        "self._init_group()",
        "module._forward_hooks",
        "from torch.utils.weak import WeakIdKeyDictionary",
        "import torch.utils._python_dispatch",
        "from torch.autograd import forward_ad as ad; ad._current_level",
    ],
)
def test_the_search_finds(source):
    assert private_names(source)


def test_no_other_module_uses_a_private_name():
    files = set(Path(noisegraph.__file__).parent.rglob("*.py")) - {HOLDER}
    assert not {path.name: names for path in files if (names := private_names(path.read_text(encoding="utf-8")))}


FUNCTIONS = [
    inspect.unwrap(value)
    for value in vars(torch_internals).values()
    if inspect.isfunction(value) and value.__module__ == torch_internals.__name__
]
NAMES = sorted({name for f in FUNCTIONS for name in f.__code__.co_names if is_private(name)} - {*vars(torch_internals)})


def remove(names, monkeypatch):
    """PyTorch needs its own names, so deleting one would break it. The module asks for one that does not exist."""
    for function in FUNCTIONS:
        asked = tuple(f"{name}_removed" if name in names else name for name in function.__code__.co_names)
        monkeypatch.setattr(function, "__code__", function.__code__.replace(co_names=asked))


def outcome():
    """Runs without dropout, whose masks depend on the shortcuts, and a product large enough for oneDNN."""
    found = []
    for name, training in (("gcn", {}), ("gatv2", {"batch_size": 64})):
        model = {"name": name, "dropout": 0, "heads": 2}
        result = noisegraph.run_experiment(tiny_config(model=model, training={"epochs": 3, **training}))
        assert result["compute_info"]["flops_training_total"] > 0
        found += [result["test_cls"]["accuracy"], result["test_oversmoothing"]["MAD"]]
    a, b = torch.ones(700, 300), torch.ones(300, 90)
    return [*found, matmul(a, b).mean().item(), flops.count(lambda: a @ b)]


@pytest.fixture(scope="module")
def expected():
    return outcome()


def test_every_private_name_is_tried():
    assert private_names(HOLDER.read_text(encoding="utf-8")) <= set(NAMES)


@pytest.mark.parametrize("names", [*([name] for name in NAMES), NAMES], ids=[*NAMES, "all"])
def test_a_run_gives_the_same_without(names, expected, monkeypatch):
    remove(names, monkeypatch)
    assert outcome() == pytest.approx(expected, rel=1e-3)


def test_without_a_count_of_edits_an_edit_is_found_by_value(monkeypatch):
    remove(["_version"], monkeypatch)
    check = torch_internals.EditCheck(tensor := torch.ones(3))
    assert check.unchanged()
    tensor[0] = 2
    assert not check.unchanged()
