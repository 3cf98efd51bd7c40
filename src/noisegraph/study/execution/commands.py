"""Running a command arm: outside code that prints its own score."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from pathlib import Path

from noisegraph.datasets.cache import file_digest
from noisegraph.study.execution.attempts import Attempt, RunStart
from noisegraph.study.execution.preparing import PreparedPlan
from noisegraph.study.execution.signals import STOP_SIGNALS
from noisegraph.study.pinning import pins
from noisegraph.study.record import evidence
from noisegraph.study.record.privacy import fill_placeholders, mask_names
from noisegraph.sweep.executors.process import kill_process_tree

MAX_KEPT_BYTES = 1_000_000
"""A larger file in `{out}` is logged by its digest alone."""

# The exit codes of a process that was killed from outside. Only these are retried; a segmentation fault is not.
_FROM_OUTSIDE = {-one for one in signal.Signals if one in STOP_SIGNALS or one.name == "SIGKILL"}
_POLL_SECONDS = 0.01


def run_commands(
    prepared: PreparedPlan, starts: Iterable[RunStart], at_once: int, stopping: Callable[[], bool] = lambda: False
) -> Generator[Attempt, None, None]:
    """Run up to `at_once` commands at a time, and yield each attempt as it ends.

    Once `stopping()` is true, the commands in progress are killed, and their attempts are yielded at once.
    """
    waiting, running = iter(starts), list[_CommandProcess]()
    try:
        while True:
            while len(running) < at_once and (start := next(waiting, None)):
                running.append(_CommandProcess(prepared, start))
            if not running:
                return
            time.sleep(_POLL_SECONDS)
            for process in [process for process in running if process.is_over() or stopping()]:
                attempt = process.attempt()
                running.remove(process)
                process.close()
                yield attempt
    finally:
        for process in running:
            process.close()


class _CommandProcess:
    """One running command. Its standard output, standard error and `{out}` folder go to a temporary folder."""

    def __init__(self, prepared: PreparedPlan, start: RunStart) -> None:
        command = prepared.plan.cells[start.cell].command
        assert command
        self.command, self.start, self.base = command, start, prepared.base
        self.scratch = tempfile.TemporaryDirectory(prefix="noisegraph-", ignore_cleanup_errors=True)
        self.out, self.stdout, self.stderr = (Path(self.scratch.name, name) for name in ("out", "stdout", "stderr"))
        self.out.mkdir()
        folder = Path(fill_placeholders(command.folder, self.base))
        self.git, self.began = pins.git_state(folder), time.perf_counter()
        with self.stdout.open("wb") as stdout, self.stderr.open("wb") as stderr:
            try:
                self.process = subprocess.Popen(
                    list(map(self._filled, command.args)),
                    cwd=folder,
                    env=os.environ | {name: self._filled(value) for name, value in command.env.items()},
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    preexec_fn=_die_with_parent if sys.platform == "linux" else None,
                )
            except OSError:
                self.scratch.cleanup()
                raise

    def is_over(self) -> bool:
        return self.process.poll() is not None or time.time() >= self.start.deadline

    def attempt(self) -> Attempt:
        """Kill the command if it is still running, and collect its score and output."""
        capped = self.process.poll() is None
        self._kill()
        code = self.process.returncode
        facts = {"exit_code": code, "git": self.git, "seconds": round(time.perf_counter() - self.began, 4)}
        lines = self.stdout.read_text(encoding="utf-8", errors="replace").splitlines(keepends=True)
        key = self.command.key
        # The line with the score is not masked, since its key could equal the user's name.
        output = "".join(self._masked(line) if evidence.printed_value(line, key) is None else line for line in lines)
        files = {"output": output.encode()}
        texts = {"stderr": self._masked(self.stderr.read_text(encoding="utf-8", errors="replace"))}
        for path in sorted(self.out.rglob("*")):
            if path.is_file():
                texts[self._masked(f"out/{path.relative_to(self.out).as_posix()}")] = self._kept(path)
        if capped:
            return Attempt(self.start, "capped", facts, files, texts)
        try:
            score = evidence.command_score(self.command, code, output)
        except evidence.InvalidRunError as error:
            texts["reason"] = str(error)
            return Attempt(self.start, "interrupted" if code in _FROM_OUTSIDE else "failed", facts, files, texts)
        return Attempt(self.start, "scored", facts | {"score": score}, files, texts)

    def close(self) -> None:
        self._kill()
        self.scratch.cleanup()

    def _kill(self) -> None:
        if self.process.poll() is None:
            kill_process_tree(self.process.pid)
            self.process.wait()

    def _filled(self, text: str) -> str:
        text = fill_placeholders(text, self.base).replace("{seed}", str(self.start.run))
        return text.replace("{out}", str(self.out)).replace("{python}", sys.executable)

    def _masked(self, text: str) -> str:
        return mask_names(text.replace(str(self.out), "{out}"), self.base)

    def _kept(self, path: Path) -> str:
        """The masked text of a small output file. Any other file cannot be masked, so only its digest is kept."""
        if (size := path.stat().st_size) <= MAX_KEPT_BYTES:
            with suppress(UnicodeDecodeError):
                return self._masked(path.read_text(encoding="utf-8"))
        return f"Not kept: {size:,} bytes with the SHA-256 {file_digest(path)}."


def _die_with_parent() -> None:
    """Ask Linux to kill this process when its parent dies, so that no command outlives a study that was killed."""
    set_parent_death_signal = 1
    ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)
