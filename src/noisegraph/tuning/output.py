"""The config that a search writes: the user's own, with each method's best settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from noisegraph.config import open_config, relocated
from noisegraph.config.document import Document
from noisegraph.core.errors import InputError
from noisegraph.core.files import write_atomically
from noisegraph.runs.arguments import output_folder
from noisegraph.tuning.search import Trial

_HEADING = "# Written by `noisegraph tune`"


def check_output(path: Path, document: Document) -> None:
    """Refuse to overwrite the config being tuned, or any file that the tuner did not write. Create the folder."""
    if path.exists() and not (path.is_file() and path.read_bytes().startswith(_HEADING.encode())):
        raise InputError(f"{path} exists and was not written by the tuner. Name another file with -o.")
    if path.exists() and document.source and path.samefile(document.source):
        raise InputError(f"{path} is the config being tuned. Name another file with -o.")
    output_folder(path.parent).mkdir(parents=True, exist_ok=True)


def write_tuned(path: Path, document: Document, best: Mapping[str, Trial], remark: str) -> dict[str, Any]:
    """Save the tuned config under a heading with the remark, and return it."""
    changes = {
        key.replace("training.", f"training.per_method.{method}.") if key.startswith("training.") else key: value
        for method, trial in best.items()
        for key, value in trial.settings.items()
    }
    content = relocated(document, path.parent)
    tuned = open_config(content | {"training": _methods_in_lower_case(content["training"])}, changes).content
    text = yaml.safe_dump(tuned, sort_keys=False, allow_unicode=True)
    write_atomically(path, f"{_HEADING}: {remark}\n{text}".encode())
    return tuned


def _methods_in_lower_case(training: Any, in_per_method: bool = False) -> Any:
    """The `training` block with the method names under `per_method` in lower case.

    The tuned settings are written under the lower-case name, and must merge with any that the user gave the method.
    `in_per_method` is true once the recursion is inside `per_method`.
    """
    if isinstance(training, list):
        return [_methods_in_lower_case(item, in_per_method) for item in training]
    if not isinstance(training, dict):
        return training
    if in_per_method and training.keys() != {"sweep"}:
        return {name.strip().lower(): own for name, own in training.items()}
    return {key: _methods_in_lower_case(item, in_per_method or key == "per_method") for key, item in training.items()}
