"""Methods for training under label noise. Each module registers one, and `common` holds what several share."""

from noisegraph.core.registry import import_folder

import_folder(__name__, __path__)
