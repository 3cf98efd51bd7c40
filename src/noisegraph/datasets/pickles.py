"""Reading upstream pickles without running the code that a pickle can name."""

import io
import pickle
from collections import OrderedDict, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

# Python 2, NumPy 1 and older SciPy kept these in other modules, so only the package and the name count.
_ALLOWED = {
    ("__builtin__", "list"): list,
    ("builtins", "list"): list,
    ("_codecs", "encode"): str.encode,  # how Python 3 writes bytes in protocol 2
    ("collections", "OrderedDict"): OrderedDict,
    ("collections", "defaultdict"): defaultdict,
    ("numpy", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy", "_frombuffer"): np.empty(1).__reduce_ex__(5)[0],
    ("numpy", "scalar"): np.int64(0).__reduce__()[0],
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("scipy", "csr_matrix"): csr_matrix,
}


def read_pickle(path: Path) -> Any:
    """A pickle of arrays, CSR matrices, tensors and plain containers. Anything else is refused."""
    with path.open("rb") as file:
        return _Restricted(file, encoding="latin1").load()


def read_tensors(file: Path | io.BytesIO) -> Any:
    """What `torch.save` wrote, if it holds only tensors and plain containers."""
    import torch

    try:
        return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:  # torch's own message advises turning the protection off
        raise pickle.UnpicklingError("refused to unpickle something other than tensors") from error


class _Restricted(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch.storage", "_load_from_bytes"):  # PyTorch's own function would unpickle anything.
            return lambda content: read_tensors(io.BytesIO(content))
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return super().find_class(module, name)
        if (key := (module.partition(".")[0], name)) not in _ALLOWED:
            raise pickle.UnpicklingError(f"refused to unpickle {module}.{name}")
        return _ALLOWED[key]
