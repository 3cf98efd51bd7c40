"""Sending plug-ins to a worker that may not have their files."""

import sys
from collections.abc import Iterable

import cloudpickle

from noisegraph.config.plugins.loading import load_source
from noisegraph.config.plugins.objects import Definition, is_users
from noisegraph.config.plugins.source import source_of
from noisegraph.core.errors import InputError
from noisegraph.core.registry import Component, register


def pack_plugins(components: Iterable[Component]) -> bytes:
    """The code of those components that are not built in."""
    sources, objects = {}, []
    for component in components:
        if source := source_of(component):
            sources[source.main.path] = source
        elif not component.built_in:
            objects.append(component)
            # The user's modules travel as they are in memory, which is what the plug-in's digest describes.
            used = filter(is_users, Definition(component.target, component.params).modules)
            for module in filter(None, map(sys.modules.get, {component.target.__module__, *used})):
                cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps((list(sources.values()), objects)) if sources or objects else b""
    except Exception as error:
        names = ", ".join(component.name for component in objects)
        raise InputError(
            f"The plug-in {names} cannot be sent to a worker ({error}). Put it in a file and list that under plugins."
        ) from error


def unpack_plugins(packed: bytes) -> None:
    sources, objects = cloudpickle.loads(packed)
    for source in sources:
        load_source(source)
    for component in objects:
        register(component)
