"""Child processes that can be ended at any moment. Nothing here imports PyTorch, so they start at once."""

from noisegraph.sweep.processes.child import TICK, Child, can_fork, wait_for
from noisegraph.sweep.processes.parcel import Parcel, SavedParcel

__all__ = ["TICK", "Child", "Parcel", "SavedParcel", "can_fork", "wait_for"]
