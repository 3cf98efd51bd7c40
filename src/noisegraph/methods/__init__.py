"""Ways to train under label noise. Each file of this folder registers its own."""

from noisegraph.core.registry import import_folder

import_folder(__name__, __path__)
