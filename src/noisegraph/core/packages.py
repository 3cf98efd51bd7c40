"""The compiled packages that pip installs only on the platforms for which they have wheels."""

from importlib.util import find_spec

from noisegraph.core.errors import InputError

# For each module: its package, the setting that needs it, and what to use in its place.
_PACKAGES = {
    "pymetis": ("pymetis", "training.sampler: cluster", "choose another sampler, such as graphsaint"),
    "sknetwork": (
        "scikit-network",
        "community_defense with community_method: louvain",
        "set community_defense_params.community_method: spectral",
    ),
}


def require(module: str) -> None:
    """Raise an `InputError` that says what to do if this module is not installed."""
    if find_spec(module) is None:
        package, setting, alternative = _PACKAGES[module]
        raise InputError(
            f"{setting} needs the package {package}, which is not installed. Run `pip install {package}`, "
            f"which needs a C++ compiler on platforms that it has no wheel for, or {alternative}."
        )
