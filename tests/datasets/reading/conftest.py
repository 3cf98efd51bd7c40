import csv
import io
import random

import pytest

from noisegraph.datasets.reading import GraphInputs, read_graph


def as_csv(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return buffer.getvalue()


class Files:
    """A clean graph of 40 nodes, any of whose files a test replaces with text, bytes, rows or a path."""

    as_csv = staticmethod(as_csv)

    def __init__(self, folder):
        rng, self.folder = random.Random(1), folder
        self.ids = [str(3 + 7 * i) for i in range(40)]
        first, last = ["Ana", "Bo", "Carl", "Dörte", "Eve", "Finn"], ["Müller", "Li", "Smith", "Jones", "Khan", "Vega"]
        self.nodes = [["id", "name", "income", "joined", "region", "team"]] + [
            [
                node,
                f"{rng.choice(last)}, {rng.choice(first)}",
                f"{rng.uniform(-900, 30000):.2f}",
                f"20{rng.randint(10, 23)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
                rng.choice(["north", "south", "east"]),
                rng.choice(["Sports", "News", "Arts"]),
            ]
            for node in self.ids
        ]
        self.edges = [["source", "target"]] + [[a, rng.choice([b for b in self.ids if b != a])] for a in self.ids * 2]

    def write(self, name, content):
        content = as_csv(content) if isinstance(content, list) else content
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return self.folder / name

    def read(self, label="team", **given):
        sources = {"edges": self.edges, "nodes": self.nodes} | given
        for key in sources.keys() & {"edges", "nodes", "features"}:
            if isinstance(sources[key], list | str | bytes):
                sources[key] = self.write(f"{key}.csv", sources[key])
        return read_graph(GraphInputs(label=label, **sources))

    def with_column(self, name, values):
        return [[*row, value] for row, value in zip(self.nodes, [name, *values], strict=True)]

    @staticmethod
    def content(graph):
        """All that a method sees, in a form that compares."""
        x = graph.features.toarray() if hasattr(graph.features, "toarray") else graph.features
        return list(map(str, graph.ids)), graph.edge_index.tolist(), graph.labels.codes.tolist(), x.round(4).tolist()

    @staticmethod
    def kinds(graph):
        return {column["column"]: column["read_as"] for column in graph.columns}


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)
