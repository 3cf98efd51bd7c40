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
    """Only an earlier result of the tuner may be replaced, and never the config being tuned."""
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


def _methods_in_lower_case(training: Any, is_table: bool = False) -> Any:
    """So that a method's new settings join those that `per_method` has for it, however it is spelt there."""
    if isinstance(training, list):
        return [_methods_in_lower_case(item, is_table) for item in training]
    if not isinstance(training, dict):
        return training
    if is_table and training.keys() != {"sweep"}:
        return {name.strip().lower(): own for name, own in training.items()}
    return {key: _methods_in_lower_case(item, is_table or key == "per_method") for key, item in training.items()}
