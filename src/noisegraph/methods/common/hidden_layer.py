"""The rule for methods that work on a backbone's embeddings, and so need it to have a hidden layer."""

from noisegraph.core.rules import refuse

NEEDS_HIDDEN_LAYER = refuse(
    "{training.method} works on a hidden layer, and {model.name} has none when model.n_layers is 1. Use 2 or more.",
    ("model.n_layers", "==", 1),
    ("model.jk", "==", "none"),
    ("traits.backbone.counts_output_layer", "==", True),
)
