"""Networks that map a graph to logits and embeddings. Each file of this folder registers its own."""

from noisegraph.backbones.backbone import Backbone
from noisegraph.backbones.config import ModelConfig
from noisegraph.core.registry import import_folder

__all__ = ["Backbone", "ModelConfig"]

import_folder(__name__, __path__)
