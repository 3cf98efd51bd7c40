import pytest
from support import ROOT, tiny_config

from noisegraph import InputError
from noisegraph.config import load_config, parse_overrides
from noisegraph.results.records import result_settings

BASE = """\
dataset:
  name: cora
noise:
  type: uniform
  rate: 0.3
model:
  name: gcn
  dropout: 0.5
training:
  method: standard
  weight_decay: 0.001
  epochs: 10
"""


@pytest.fixture
def load(tmp_path):
    def load(text, **overrides):
        path = tmp_path / "config.yaml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config(path, overrides)

    return load


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("rate:", "ratio:", ["config.yaml:5", "noise.ratio", "'rate'"]),
        ("dropout:", "hiden_channels:", [":8", "'hidden_channels'"]),
        ("standard", "nrgn", [":10", "training.method", "'nrgnn'"]),
        ("model:", "gcod_param: {}\nmodel:", [":6", "'gcod_params'"]),
        ("model:", "gcod_params: {momentun: 0}\nmodel:", ["gcod_params.momentun", "'momentum'"]),
        ("cora", "core", ["dataset.name", "'cora'"]),
        ("uniform", "unifrom", ["noise.type", "'uniform'"]),
        ("  epochs", "epochs", [":12", "belongs under training"]),
        ("  epochs", "  num_runs", ["belongs at the top level"]),
        ("0.3", "30", [":5", "noise.rate is 30", "at least 0 and at most 1", "such as 0.3"]),
        ("0.3", "30%", ["'30%'", "at most 1", "such as 0.3"]),
        ("0.3", "0,3", ["'0,3'", "at most 1", "such as 0.3"]),
        ("0.3", ".nan", ["noise.rate", "at most 1"]),
        ("0.3", "[0.1, 0.2]", ["noise.rate", "£[a, b]"]),
        ("0.3", "£[0.1, 20]", [":5", "noise.rate is 20"]),
        ("0.5", "5", ["model.dropout is 5", "below 1", "such as 0.5"]),
        ("epochs: 10", "epochs: 0", ["training.epochs is 0", "at least 1", "such as 200"]),
        ("epochs: 10", "epochs: yes", ["training.epochs is true", "whole number"]),
        ("epochs: 10", "epochs: 2.5", ["whole number"]),
        ("epochs: 10", "epochs:", ["training.epochs is empty"]),
        ("epochs: 10", "mode: inductiv", ["training.mode", "'transductive' or 'inductive'"]),
        ("epochs: 10", "epochs: 10\n  warmup_epochs: 10", [":13", "must be below training.epochs"]),
        ("epochs: 10", "sampler_params: {num_neighbours: [1]}", ["'num_neighbors'"]),
        ("epochs: 10", "per_method: {nrgn: {lr: 0.1}}", ["training.per_method.nrgn", "'nrgnn'"]),
        ("epochs: 10", "per_method: {nrgnn: {lr: -1}}", ["training.per_method.nrgnn.lr"]),
        ("dropout: 0.5", "jk: true", ["model.jk"]),
        ("dropout: 0.5", "jk: lstm", ["model.jk", "'cat'"]),
        ("  name: gcn\n", "", ["model.name is missing", "such as gcn"]),
        ("model:", "device: gpu\nmodel:", ["device is 'gpu'", "cpu, cuda"]),
        ("dataset:\n  name: cora", "dataset: cora", ["dataset is 'cora'", "block"]),
        ("  rate: 0.3\n", "", ["noise.rate is missing"]),
        ("  type: uniform\n", "", ["noise.type is missing"]),
        ("  rate: 0.3\n", "  rate: 0.3\n  rate: 0.4\n", [":6", "noise.rate is given twice", "line 5"]),
        ("0.3", "£[]", [":5", "noise.rate", "at least one value"]),
        ("0.3", "{sweep: 3}", ["noise.rate", "at least one value"]),
        ("0.3", "£[0.1, 0.2", ["not valid YAML"]),
        ("  rate", "\trate", [":5", "tab"]),
        ("type: ", "type:\u00a0", [":4", "non-breaking space"]),
        ("  rate", "\u00a0\u00a0rate", [":5", "non-breaking space"]),
        ("cora", "2024", ["dataset.name is 2024", "in quotes"]),
        ("standard", "", ["training.method is empty", "such as standard"]),
        ("epochs: 10", "sampler_params: {num_neighbors: 10}", ["a list", "[15, 10]"]),
        ("0.3", "!!bool x", ["cannot read"]),
        ("model:", "plugins: ~no-such-user/a.py\nmodel:", ["~no-such-user", "cannot be read"]),
        ("0.3", "Â£[0.1, 0.2]", [":5", "UTF-8"]),
        ("0.3", "!!python/object/apply:os.getcwd []", ["not valid YAML"]),
        (BASE, "", ["empty"]),
        (BASE, "# only a comment\n", ["empty"]),
        (BASE, "- a\n", ["key: value"]),
        (BASE, "a: &a [*a]\n", ["contains itself"]),
    ],
)
def test_a_mistake_is_named_with_its_fix(load, old, new, expected):
    with pytest.raises(InputError) as refusal:
        load(BASE.replace(old, new))
    for words in expected:
        assert words in str(refusal.value)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named(load, encoding):
    with pytest.raises(InputError, match="UTF-8"):
        load(BASE.replace("0.3", "£[0.3]").encode(encoding))


def test_all_mistakes_are_reported_at_once_and_each_once(load):
    text = BASE.replace("0.5", "5").replace("standard", "nrgn").replace("  rate: 0.3\n", "") + "sed: £[1, 2]\n"
    with pytest.raises(InputError) as refusal:
        load(text.replace("cora", "£[cora, citeseer]"))
    assert len(str(refusal.value).splitlines()) == 4


@pytest.mark.parametrize(
    "text",
    [
        BASE.replace("0.001", "1e-3"),
        BASE.replace("0.3", "'0.30'").replace("epochs: 10", "epochs: 010"),
        BASE.replace("cora", "Cora")
        .replace("gcn", "GCN")
        .replace("uniform", "Uniform")
        .replace("standard", "Standard"),
        "\ufeff" + BASE.replace("\n", "\r\n"),
        BASE.replace("0.3", "£[0.3]"),
        BASE + "  lr: 0.01\n  mode: Transductive\n  sampler_params: {num_neighbors: [15, 10]}\nseed: 42\n",
        BASE + "  checkpoint_every_epoch: true\ndevice: CPU\nnum_runs: 9\nforce: true\ntimeout: 5\n",
        BASE + "  sampler_params:\n    # num_neighbors: [5, 5]\n",
        BASE + "gcod_params: {momentum: 0.5}\nstandard_params:\n",
        BASE.replace("name: cora", "name: cora\n  root: /elsewhere"),
        BASE.replace("dropout: 0.5", "normalization: LayerNorm\n  jk: false"),
    ],
)
def test_equal_settings_share_a_folder(load, text):
    assert [spec.folder for spec in load(text)] == [load(BASE)[0].folder]


def test_the_folder_name_is_stable():
    """A change here would orphan every stored result."""
    config = {"noise": {"type": "pair", "rate": 0.3}, "model": {"name": "gcn"}, "training": {"method": "standard"}}
    assert load_config(config)[0].folder == "0ebf98ab_cora_gcn_standard_42_noise-pair-0.30"


@pytest.mark.parametrize(
    "key",
    ["seed", "noise.seed", "model.n_layers", "training.lr", "standard_params.first_layer_l2", "dataset.split_seed"],
)
def test_any_setting_that_matters_changes_the_folder(load, key):
    assert load(BASE, **{key: 3})[0].folder != load(BASE)[0].folder


def test_axes_multiply_in_document_order(load):
    specs = load(BASE.replace("0.3", "£[0.1, 0.2]") + "seed: {sweep: [1, 2, 3]}\n")
    assert [(s.noise.rate, s.options.seed) for s in specs] == [(r, s) for r in (0.1, 0.2) for s in (1, 2, 3)]


@pytest.mark.parametrize(
    "sweep",
    [
        "£[[15, 10], [5, 10]]",
        "'£[[15,10],[5,10]]'",
        "[£[15, 5], 10]",
        "['£[15, 5]', 10]",
        "£ [[15, 10],\n      [5, 10]]",
    ],
)
def test_sweeps_nest_with_lists(load, sweep):
    specs = load(BASE + f"  sampler_params:\n    num_neighbors: {sweep}\n")
    assert [spec.training.sampler_params.num_neighbors for spec in specs] == [[15, 10], [5, 10]]


def test_whole_blocks_can_be_swept(load):
    text = BASE.replace("\n  type: uniform\n  rate: 0.3", " £[{type: clean}, {type: pair, rate: £[0.1, 0.2]}]")
    found = [(spec.noise.type, spec.noise.rate, spec.noise.seed) for spec in load(text, **{"noise.seed": 7})]
    assert found == [("clean", 0, 7), ("pair", 0.1, 7), ("pair", 0.2, 7)]


def test_a_method_can_have_training_settings_of_its_own():
    training = {"method": "£[standard, nrgnn]", "lr": 0.1, "per_method": {"NRGNN": {"lr": 0.002}}}
    assert [spec.training.lr for spec in load_config(tiny_config(training=training))] == [0.1, 0.002]


def test_a_stored_config_loads_as_the_same_cell():
    (spec,) = load_config(tiny_config(dataset={"split": [0.2, 0.2, 0.5]}, standard_params={"first_layer_l2": 0.1}))
    (again,) = load_config(spec.config)
    assert (again.folder, again.config) == (spec.folder, spec.config)


def test_a_cells_changes_are_its_settings_that_differ_from_the_defaults():
    config = tiny_config(
        seed="£[42, 3]",
        dataset={"split": {"sweep": [None, [0.2, 0.2, 0.5], {"train_per_class": 5, "val": 10, "test": 20}]}},
        training={"method": "£[standard, gce]", "sampler_params": {"num_parts": 7}, "per_method": {"gce": {"lr": 0.1}}},
        gce_params={"q": "£[0.7, 0.5]"},
    )
    for spec in load_config(config):
        blocks = {name: getattr(spec, name) for name in ("dataset", "noise", "model", "training")}
        blocks[f"{spec.training.method}_params"] = spec.params_of("method")
        plain = {name: block.model_dump(mode="json", exclude_defaults=True) for name, block in blocks.items()}
        assert plain["dataset"].pop("normalize")  # The dataset's own default, filled in.
        assert spec.changes == result_settings(spec.options.model_dump(exclude_defaults=True) | plain)


def test_a_cell_keeps_the_folder_in_which_earlier_releases_stored_it():
    config = {
        "seed": 3,
        "dataset": {"name": "cora", "root": "anywhere"},
        "noise": {"type": "pair", "rate": 0.3},
        "model": {"name": "gat"},
        "training": {"method": "gce", "lr": 0.1},
        "gce_params": {"q": 0.5},
    }
    assert load_config(config)[0].folder == "4448d86f_cora_gat_gce_3_noise-pair-0.30"


def test_overrides_are_yaml_and_leave_the_config_alone():
    config = tiny_config()
    specs = load_config(config, parse_overrides(["noise.rate=£[0.1, 0.2]", "training.sampler_params.num_parts = 3"]))
    assert [(s.noise.rate, s.training.sampler_params.num_parts) for s in specs] == [(0.1, 3), (0.2, 3)]
    assert config == tiny_config()
    with pytest.raises(InputError, match=r"noise\.rate=0\.3"):
        parse_overrides(["noise.rate"])


def test_input_past_a_limit_is_refused_at_once(load):
    axis = f"£[{', '.join(map(str, range(1, 1001)))}]"
    bomb = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(12))
    with pytest.raises(InputError, match="1,000,000,000 cells, and the limit is 100,000"):
        load(BASE.replace("epochs: 10", f"epochs: {axis}\n  patience: {axis}") + f"seed: {axis}\n")
    with pytest.raises(InputError, match="10 MB"):
        load(bomb)


def test_doubtful_settings_warn():
    (spec,) = load_config(tiny_config(model={"heads": 2}, training={"sampler": "cluster"}))
    assert sorted(spec.warnings) == [
        "model.heads has no effect on gcn.",
        "training.sampler has no effect until training.batch_size is set.",
    ]


@pytest.mark.parametrize("path", sorted((ROOT / "configs").rglob("*.yaml")), ids=lambda path: path.stem)
def test_the_ready_configs_load(path):
    assert load_config(path)
