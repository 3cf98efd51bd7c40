"""Would training several seeds as one model pay? A bare 2-layer GCN, alone and in company, on our operators.

    python benchmarks/batched_seeds.py [DATASET ...]

It prints the time of an epoch (a step and a validation pass) for each seed, and how far the first seed's logits are
from those that it gets alone. The loop has no metrics and no early stopping, both of which favour separate runs.
"""

import sys
import time

import torch
from torch.nn import functional as F

from noisegraph.backbones.layers import glorot
from noisegraph.config import load_config
from noisegraph.core.runtime import computing
from noisegraph.datasets import load
from noisegraph.graph.dense import dropout_mask, label_losses, random_bits
from noisegraph.graph.sparse import Sparse, times
from noisegraph.runs.problem import make_problem
from noisegraph.training.optim import Adam, descend

WIDTH = 64


def train(task, seeds, epochs):
    """Seconds for each seed and epoch, and the first seed's validation logits. Seeds lie side by side in columns."""
    graph, count, parts = task.train.graph, len(seeds), []
    for seed in seeds:
        torch.manual_seed(seed)
        parts.append((glorot(graph.num_features, WIDTH), glorot(WIDTH, task.num_classes), random_bits()))
    firsts, seconds, dropouts = zip(*parts, strict=True)
    first, second = (weight.detach().requires_grad_() for weight in (torch.cat(firsts, 1), torch.stack(seconds)))
    optimizer, operator = Adam([first, second], 0.01, 5e-4), graph.normalized()
    smoothed = None if isinstance(graph.features, Sparse) else operator @ graph.x

    def logits(nodes, training):
        inner, outer = graph.hops(nodes, 2)
        if smoothed is None:
            h = inner.block(operator) @ (inner.at_sources(graph.features) @ first)
        else:
            h = times(inner.at_targets(smoothed), first)
        h = F.layer_norm(h.view(-1, count, WIDTH), [WIDTH]).relu().transpose(0, 1)
        if training:
            h = h * torch.stack([dropout_mask(h[0], 0.5, bits) for bits in dropouts])
        scores = torch.bmm(second.mT, h.mT).flatten(0, 1).T
        return (outer.block(operator) @ scores).view(-1, count, task.num_classes)

    labels, started = task.train.labels.repeat_interleave(count), time.perf_counter()
    for _ in range(epochs):
        descend(label_losses(logits(task.train.nodes, True).flatten(0, 1), labels).sum() / len(task.train), optimizer)
        with torch.no_grad():
            validated = logits(task.val.nodes, False)
    return (time.perf_counter() - started) / epochs / count, validated[:, 0]


def main():
    print("| Graph | Seeds | ms for each | Gain | Largest change in a logit |\n|---|--:|--:|--:|--:|")
    for name in sys.argv[1:] or ["cora", "citeseer", "minesweeper", "amazon-photo"]:
        config = {"seed": 0, "dataset": {"name": name}, "noise": {"type": "uniform", "rate": 0.3}}
        spec = load_config(config | {"model": {"name": "gcn"}, "training": {"method": "standard"}})[0]
        task = make_problem(spec, 1, load(spec.dataset), torch.device("cpu")).task
        with computing(1):
            train(task, [0], 2)
            alone, reference = train(task, [0], 30)
            for count in (1, 4, 16):
                seconds, logits = train(task, range(count), 30)
                change = (logits - reference).abs().max()
                print(f"| {name} | {count} | {1e3 * seconds:.2f} | {alone / seconds:.2f}× | {change:.0e} |", flush=True)


if __name__ == "__main__":
    main()
