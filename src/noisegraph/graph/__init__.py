"""Graphs without labels, mini-batches of them, and the sparse and dense operators that layers are made of."""

from noisegraph.graph.graph import Graph

__all__ = ["Graph"]
