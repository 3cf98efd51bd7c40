"""Components that are not built in: importing their code, telling when it has changed, and sending it to workers."""

from noisegraph.config.plugins.fingerprint import named_files, plugin_digest
from noisegraph.config.plugins.loading import load_plugins
from noisegraph.config.plugins.packing import pack_plugins, unpack_plugins

__all__ = ["load_plugins", "named_files", "pack_plugins", "plugin_digest", "unpack_plugins"]
