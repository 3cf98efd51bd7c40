"""Hyperparameter search that gives every method the same budget, and scores trials on noisy validation labels only."""

from noisegraph.tuning.running import Tuning, tune
from noisegraph.tuning.search import Trial

__all__ = ["Trial", "Tuning", "tune"]
