"""Worker processes on their own, without runs."""

import signal
import subprocess
import sys

from noisegraph.sweep.executors.parallel import parallel_map
from noisegraph.sweep.executors.process import WorkerProcess, result_of


def test_processes_that_train_nothing_do_not_import_pytorch():
    modules = "noisegraph.sweep.energy, noisegraph.sweep.executors.parallel, noisegraph.sweep.executors.shared_arrays"
    code = f"import sys, {modules}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_parallel_map_keeps_an_error_or_a_crash_to_its_item():
    items = [signal.SIGKILL, "no signal", signal.SIGCONT]
    problems = dict(parallel_map(signal.raise_signal, items, workers=1))
    assert "ended by signal 9" in problems[signal.SIGKILL]
    assert problems["no signal"].startswith("TypeError")
    assert problems[signal.SIGCONT] == ""


def test_a_worker_killed_while_it_sends_a_result_costs_no_other_worker_its_own():
    killed, other = WorkerProcess(fork=True), WorkerProcess(fork=True)
    try:
        for worker in (killed, other):
            worker.submit(bytes, 10**7)  # Far more than a pipe holds.
        assert killed.connection.recv() is None
        assert killed.connection.poll(600)
        killed.process.kill()
        assert killed.wait().interrupted
        assert result_of(other.wait()) == bytes(10**7)
    finally:
        killed.kill()
        other.kill()
