"""Counting the FLOPs of fitting a method, without slowing it down.

Every operation takes longer while it is counted, so no loop is counted from end to end:

- Work that happens once is counted as it runs.
- The package's own epoch loops run uncounted. One more epoch of each is counted after the run, and scaled.
- Any other loop is recognised by its optimiser. Its first steps are counted, and each later one is taken to cost
  their mean. What follows such a loop is counted again only from the next optimiser's step, or from `resume`.

Outside `measuring`, as in an audit, the functions here do nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook

from noisegraph.graph import flops

_STEPS_COUNTED = 4  # For each optimiser. The first also holds the work before its loop, so three make the mean.


@dataclass
class _Steps:
    """The FLOPs of each of one optimiser's steps that was counted, and the number of steps that were not."""

    counted: list[int] = field(default_factory=list)
    skipped: int = 0

    @property
    def cost_is_known(self) -> bool:
        return len(self.counted) > 1

    @property
    def skipped_flops(self) -> int:
        return self.skipped * sum(self.counted[1:]) // max(1, len(self.counted) - 1)


class TrainingCost:
    """The FLOPs of one fit, as `measuring` collects them."""

    def __init__(self) -> None:
        self._counter = flops.Counter(changes_routes=False)
        self._total_at_last_step = 0
        self._steps_of: WeakKeyDictionary[Optimizer, _Steps] = WeakKeyDictionary()
        self._all_steps: list[_Steps] = []  # These outlive their optimisers.
        self._repeated: list[tuple[Callable[[], int], int]] = []

    def total(self) -> int:
        """All the FLOPs. The counts given to `add_repeated` take real steps, so call it after the model is scored."""
        repeated = sum(times * count_once() for count_once, times in self._repeated if times)
        return self._counter.total + sum(steps.skipped_flops for steps in self._all_steps) + repeated

    def _start(self) -> None:
        self._counter.start()
        self._hook = register_optimizer_step_post_hook(self._after_step)

    def _stop(self) -> None:
        self._hook.remove()
        self._counter.stop()

    def _after_step(self, optimizer: Optimizer, *_: object) -> None:
        """Stop the counter once the cost of a step is known, and start it again for an optimiser that is new."""
        if _current.get() is not self:  # The hook is global, so it also sees the optimisers of other threads.
            return
        if optimizer not in self._steps_of:
            self._all_steps.append(self._steps_of.setdefault(optimizer, _Steps()))
        steps, counter = self._steps_of[optimizer], self._counter
        if counter.running:
            steps.counted.append(counter.total - self._total_at_last_step)
            self._total_at_last_step = counter.total
            all_known = all(other.cost_is_known for other in self._steps_of.values() if other.skipped)
            if len(steps.counted) >= _STEPS_COUNTED and all_known and counter.can_switch():
                counter.stop()
        else:
            steps.skipped += 1
            if not steps.cost_is_known and counter.can_switch():
                counter.start()


_current: ContextVar[TrainingCost | None] = ContextVar("training_cost", default=None)


@contextmanager
def measuring() -> Iterator[TrainingCost]:
    """Collect the FLOPs of the block, which fits a method."""
    cost = TrainingCost()
    token = _current.set(cost)
    cost._start()
    try:
        yield cost
    finally:
        cost._stop()
        _current.reset(token)


@contextmanager
def paused() -> Iterator[None]:
    """Run the block uncounted and at full speed."""
    if (cost := _current.get()) is None or not cost._counter.can_switch():
        yield
        return
    cost._stop()
    token = _current.set(None)
    try:
        yield
    finally:
        _current.reset(token)
        cost._start()


def resume() -> None:
    """Say that an optimiser's loop has ended, so that the work after it is counted."""
    if cost := _current.get():
        cost._counter.start()


def add_repeated(count_once: Callable[[], int], times: int) -> None:
    """Account for `times` rounds of a loop that ran uncounted. `count_once` is called later, for the FLOPs of one."""
    if cost := _current.get():
        cost._repeated.append((count_once, times))
