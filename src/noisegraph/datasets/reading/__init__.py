"""One reader for a user's graph: files, data frames, NetworkX graphs and arrays.

`sources`, `delimited` and `objects` make a `table` of anything; `ids`, `edges` and `labels` find the graph in it;
`columns` and `features` encode the features; `leaks` removes those in which `copies` or `markers` finds the label;
`bundles` reads a graph that is arrays already; and `graph` puts it all together.
"""

from noisegraph.datasets.reading.graph import UserGraph, read_graph
from noisegraph.datasets.reading.inputs import GraphInputs

__all__ = ["GraphInputs", "UserGraph", "read_graph"]
