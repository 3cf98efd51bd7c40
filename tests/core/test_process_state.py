"""What the calling program has set changes no result, and a call leaves that program's process as it found it."""

import json
import logging
import os
import platform
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from support import tiny_config, without_times

import noisegraph as ng
from noisegraph.core.notices import add_notice
from noisegraph.core.registry import COMPONENTS
from noisegraph.core.runtime import computing


@contextmanager
def setting(get, put, value):
    before = get()
    put(value)
    try:
        yield
        assert get() == value
    finally:
        put(before)


def attribute(owner, name, value):
    return setting(lambda: getattr(owner, name), lambda value: setattr(owner, name, value), value)


def flushes():
    return sys.float_info.min / 2 == 0


STATES = {
    "float64": lambda: setting(torch.get_default_dtype, torch.set_default_dtype, torch.float64),
    "device": lambda: torch.device("meta"),
    "no_grad": torch.no_grad,
    "inference": torch.inference_mode,
    "autocast": lambda: torch.autocast("cpu"),
    "precision": lambda: setting(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "medium"),
    "mkldnn": lambda: attribute(torch.backends.mkldnn, "enabled", False),
    "deterministic": lambda: setting(torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode, 2),
    "attention": lambda: setting(torch.backends.cuda.flash_sdp_enabled, torch.backends.cuda.enable_flash_sdp, False),
    "subnormals": lambda: setting(flushes, torch.set_flush_denormal, True),
    "numpy": lambda: np.errstate(all="raise"),
    "warnings": lambda: warnings.catch_warnings(action="error"),
}
if hasattr(torch.backends, "fp32_precision"):
    STATES["bf16"] = lambda: attribute(torch.backends.mkldnn.matmul, "fp32_precision", "bf16")


@pytest.fixture
def plugins():
    """A dataset and a method in ordinary PyTorch, which notice each of the settings above."""

    def sensitive(x):
        np.exp(np.float32(-200))
        warnings.warn("an old habit", DeprecationWarning, stacklevel=1)
        torch.zeros(2).put_(torch.tensor([0]), torch.ones(1))  # It has no deterministic form.
        switches = torch.backends.mkldnn.enabled + torch.backends.cuda.flash_sdp_enabled()
        return (
            x @ torch.randn(x.shape[1], x.shape[1]) * (switches + (torch.get_float32_matmul_precision() == "highest"))
        )

    @ng.dataset("drawn")
    def drawn():
        y = torch.arange(120) % 3
        return {"x": sensitive(torch.randn(120, 8) + y[:, None]), "y": y, "edge_index": torch.randint(120, (2, 300))}

    class Touchy(ng.Classifier, name="touchy"):
        def loss(self, logits, labels):
            return super().loss(logits + 0.1 * sensitive(logits), labels)

    yield
    del COMPONENTS["dataset"]["drawn"], COMPONENTS["method"]["touchy"]


def trace(folder):
    (file,) = folder.rglob("training_log.json")
    log = json.loads(file.read_text())
    return without_times(log["final_result"]), log["epoch_log"], log["notices"]


@pytest.mark.filterwarnings("ignore:an old habit")
@pytest.mark.parametrize("state", STATES)
def test_the_callers_settings_change_no_result_here_or_in_a_forked_worker(tmp_path, plugins, state):
    config = tiny_config(num_runs=1, training={"method": "touchy", "epochs": 5}) | {"dataset": {"name": "drawn"}}
    ng.run_experiment(config, run_dir=tmp_path / "plain")
    with STATES[state]():
        ng.run_experiment(config, run_dir=tmp_path / "here")
        assert not ng.run_sweep(config, tmp_path / "worker", workers=1).failed
    assert trace(tmp_path / "here") == trace(tmp_path / "worker") == trace(tmp_path / "plain")


@pytest.mark.parametrize("state", ["float64", "device", "inference", "autocast"])
def test_the_callers_settings_change_no_built_in_result(state):
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    x, edges = rng.normal(size=(90, 4)) + labels[:, None], rng.integers(90, size=(2, 300))

    def results():
        return (
            without_times(ng.run_experiment(tiny_config(noise={"type": "instance"}))),
            ng.corrupt_labels(
                labels, kind="confidence", rate=0.3, seed=0, num_classes=3, features=x, edge_index=edges
            ).tolist(),
            ng.oversmoothing(x, edges),
        )

    expected = results()
    with STATES[state]():
        assert results() == expected


def test_threads_that_run_and_audit_at_once_get_the_results_of_single_calls():
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    graph = {"x": rng.normal(size=(90, 4)) + y[:, None], "y": y, "edge_index": rng.integers(90, size=(2, 300))}
    settings = {"device": "cpu", "training": {"epochs": 10}}

    def run(run_id):
        return without_times(ng.run_experiment(tiny_config(training={"epochs": 40, "patience": 40}), run_id))

    def audit(seed):
        return ng.audit(graph, method="standard", config=settings, seed=seed).predictions.to_json()

    calls = [(run, 1), (audit, 1), (run, 2), (audit, 2)]
    expected, together = [call(number) for call, number in calls], threading.Barrier(len(calls))
    state = torch.get_rng_state()

    def at_once(call, number):
        together.wait()
        return call(number)

    with ThreadPoolExecutor(len(calls)) as pool:
        assert list(pool.map(at_once, *zip(*calls, strict=True))) == expected
    assert torch.get_rng_state().equal(state)


SILENCES = {
    "level": lambda logger: log_level(logger.parent, logging.ERROR),
    "own level": lambda logger: log_level(logger, logging.ERROR),
    "all logging": lambda logger: setting(lambda: logger.manager.disable, logging.disable, logging.CRITICAL),
    "disabled": lambda logger: attribute(logger, "disabled", True),  # as by `logging.config.dictConfig`
    "not passed on": lambda logger: attribute(logger, "propagate", False),
}


def log_level(logger, level):
    return setting(lambda: logger.level, logger.setLevel, level)


@pytest.mark.parametrize("silence", SILENCES)
def test_a_run_keeps_its_own_notices_whatever_is_silenced(tmp_path, caplog, silence):
    logger = logging.getLogger("noisegraph.core.notices")

    class Chatty(ng.Classifier, name="chatty"):
        def prepare(self):
            add_notice("from the %s", "run")
            other = threading.Thread(target=add_notice, args=("from another thread",))
            other.start()
            other.join()

    config = tiny_config(num_runs=1, training={"method": "chatty", "epochs": 5})
    try:
        with SILENCES[silence](logger):
            ng.run_experiment(config, run_dir=tmp_path / "here")
            ng.run_sweep(config, tmp_path / "worker", workers=1)
    finally:
        del COMPONENTS["method"]["chatty"]
    assert trace(tmp_path / "here")[2] == trace(tmp_path / "worker")[2] == ["from the run"]
    assert not [record for record in caplog.records if record.name == logger.name]


def test_no_thread_of_pytorchs_keeps_flushing_subnormal_numbers():
    def flushed():
        return int((tiny * 1 == 0).sum())

    tiny = torch.full((1 << 18,), 1e-40)
    with setting(torch.get_num_threads, torch.set_num_threads, 2):
        for _ in range(2):  # First the run starts the second thread, and then the caller has.
            with computing(2):
                assert flushed() == len(tiny)
            assert flushed() == 0


PROCESS = """
import ctypes, json, os, random, sys
import numpy as np, threadpoolctl, torch
import noisegraph as ng

def maps_large_blocks():
    # glibc's own threshold never passes 32 MB. Above it, an array has a mapping of its own, outside the heap.
    sbrk = ctypes.CDLL(None).sbrk
    sbrk.restype, sbrk.argtypes = ctypes.c_void_p, [ctypes.c_long]
    array = np.empty(100 << 20, np.uint8)
    return array.ctypes.data > sbrk(0)

def state():
    return {
        "allocator": maps_large_blocks(),
        "environment": dict(os.environ),
        "threads": [torch.get_num_threads(), threadpoolctl.threadpool_info()],
        "subnormals": sys.float_info.min / 2 == 0,
        "generators": [torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()],
    }

class Watcher(ng.Classifier, name="watcher"):
    def prepare(self):
        assert not maps_large_blocks(), "a run should reuse freed memory"

run_experiment, run_sweep, config = ng.run_experiment, ng.run_sweep, json.loads(sys.argv[1])
torch.set_flush_denormal(True)
before = state()
run_experiment(config)
assert not run_sweep(config, workers=1).failed
print([key for key, value in state().items() if value != before[key]], before["allocator"])
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="looks at glibc's allocator")
def test_a_call_leaves_the_process_as_it_found_it(tmp_path):
    (tmp_path / "script.py").write_text(PROCESS)
    line = [sys.executable, "script.py", json.dumps(tiny_config(training={"method": "watcher"}))]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "[] True\n", done.stderr


IS_MAPPED = """
import ctypes
from noisegraph.core.allocator import keeping_freed_memory

libc = ctypes.CDLL(None)
libc.sbrk.restype = libc.malloc.restype = ctypes.c_void_p
with keeping_freed_memory():
    pass
print(libc.malloc(20 << 20) > libc.sbrk(ctypes.c_long(0)))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="looks at glibc's allocator")
@pytest.mark.parametrize("setting", [{"MALLOC_MMAP_THRESHOLD_": "30000000"}, {}])
def test_the_size_from_which_malloc_maps_a_block_stays(setting):
    mapped = subprocess.check_output([sys.executable, "-c", IS_MAPPED], env=os.environ | setting, text=True)
    assert mapped == f"{not setting}\n"
