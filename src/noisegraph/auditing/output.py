"""The files of an audit. Writing them replaces only the unedited files of an earlier audit."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisegraph.auditing.tables import Columns
from noisegraph.core.errors import InputError
from noisegraph.core.files import drafted
from noisegraph.datasets.reading import cells
from noisegraph.reports.escape import FORMULA

FORMAT = 1
"""The version of summary.json and the files that it describes."""

SUSPECTS, PREDICTIONS, REPORT, SUMMARY = FILES = ("suspects.csv", "predictions.csv", "report.html", "summary.json")

_BLOCK = 1 << 16


def check_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Refuse a folder in which the audit would replace an input, an edited file, or a file of something else."""
    if blocker := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise InputError(f"{blocker} is a file, but the output should be a folder. Choose another with -o.")
    ours: dict[str, Any] = {}
    with suppress(OSError, ValueError, KeyError, TypeError):
        ours = {**json.loads((folder / SUMMARY).read_bytes())["sha256"], SUMMARY: None}
    for path in (folder / name for name in FILES if (folder / name).exists()):
        if any(file.exists() and path.samefile(file) for file in inputs):
            raise InputError(f"{path} is an input, and the audit would replace it. Choose another folder with -o.")
        if path.name not in ours or ours[path.name] not in (None, _sha256(path.read_bytes())):
            raise InputError(
                f"{path} would be replaced, but it has been edited or is not from an audit. "
                "Move it away, or choose another folder with -o."
            )


def write(folder: Path, contents: Mapping[str, bytes], summary: Mapping[str, Any]) -> None:
    digests = {name: _sha256(content) for name, content in contents.items()}
    described = json.dumps({**summary, "sha256": digests}, indent=1, ensure_ascii=False).encode(errors="replace")
    with drafted({folder / name: content for name, content in {**contents, SUMMARY: described + b"\n"}.items()}):
        pass


def csv_bytes(columns: Columns) -> bytes:
    """Comma-separated UTF-8, made a block of rows at a time, with anything that looks like a formula escaped."""
    blocks = [",".join(columns).encode()]
    for start in range(0, len(next(iter(columns.values()))), _BLOCK):
        fields = [_fields(column[start : start + _BLOCK]) for column in columns.values()]
        blocks.append("\n".join(pc.binary_join_element_wise(*fields, ",").to_pylist()).encode())
    return b"\n".join([*blocks, b""])


def _fields(column: np.ndarray | pa.Array) -> pa.Array:
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        return pa.array(map("{:.9g}".format, column.tolist()), pa.string())
    texts = cells.given_as_text(column) if isinstance(column, np.ndarray) else column
    risky = cells.matching(texts, f"^({FORMULA})") & ~cells.matching(texts, r"^([-+]\d*\.?\d*)$")  # -1 is no formula.
    texts = pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)
    enclosed = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(cells.matching(texts, '[",;\t\r\n]'), enclosed, texts)  # Some locales split at a semicolon.


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
