"""A case as an .npz: an array for each tensor and cotangent, and a 0-d one for each scalar."""

import hashlib
import io
import json
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from backcheck._check.case import Case
from backcheck._check.formats import Arrays
from backcheck._check.signature import Signature

_VERSION = 1
_COTANGENT = "cotangent."
_CONDUCT = "check.conduct"


def save(case: Case, signature: Signature, folder: Path, name: str) -> Path:
    entries: dict[str, Any] = {"format_version": _VERSION, "dtype": case.dtype}
    entries |= {name: value for name, value in case.scalars.items() if value is not None}
    for key, values in case.arrays.items():
        entries[key] = values.astype(case.dtype_of(key, signature).replace("bfloat16", "float32"))
    entries |= {_COTANGENT + output: values for output, values in case.cotangents.items()}
    conduct: dict[str, Any] = {"gradients": case.wanted, "layouts": case.layouts, "seed": case.seed}
    conduct |= {"aliases": case.aliases, "derivative": case.derivative}
    entries |= {_CONDUCT: json.dumps(conduct), "check.signature": signature.text}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        # Not by numpy.savez, which cannot store an array named `file`.
        for key, value in entries.items():
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w") as member:
                np.lib.format.write_array(member, np.asarray(value), allow_pickle=False)
    digest = hashlib.sha256(content.getvalue()).hexdigest()[:8]
    path = folder / f"{re.sub(r'[^A-Za-z0-9_]+', '', name)}-{digest}.npz"
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.getvalue())
    return path


def load(path: Path, signature: Signature) -> Case:
    from backcheck import _native  # not on importing the package

    try:
        # NumPy calls whatever it does not know a pickle.
        if path.exists():
            _native.require_archive(str(path))
        with np.load(path, allow_pickle=False) as file:
            return _case_of(dict(file), signature)
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"replay: {path} is no case of this signature: {error}") from None
    except KeyError as error:
        raise ValueError(f"replay: {path} is no case of this signature: it lacks {error}") from None


def _case_of(entries: Arrays, signature: Signature) -> Case:
    if entries["format_version"] > _VERSION:
        raise ValueError(f"its format is {entries['format_version']}; update backcheck")
    scalars = {name: entries[name].item() for name in (*signature.sizes, *signature.reals)}
    scalars |= {n: entries[n].item() if n in entries else None for n in signature.choices}
    arrays: Arrays = {}
    for tensor in signature.tensors:
        if tensor.key not in entries and "optional" in tensor.words:
            continue
        values = entries[tensor.key]
        shape = tuple(entries[f"{tensor.name}.shape"]) if tensor.is_sparse else values.shape
        if shape != tensor.shape(scalars):
            raise ValueError(f"{tensor.name} is {list(shape)}, not {list(tensor.shape(scalars))}")
        arrays |= {key: v for key, v in entries.items() if key.partition(".")[0] == tensor.name}
        arrays[tensor.key] = values.astype(np.float64) if tensor.is_float else values
    if broken := [rule.text for rule in signature.constraints if not rule.holds(scalars)]:
        raise ValueError(f"it breaks `{broken[0]}`")
    conduct = json.loads(entries[_CONDUCT].item())
    cotangents = {
        k.removeprefix(_COTANGENT): v for k, v in entries.items() if k.startswith(_COTANGENT)
    }
    return Case(
        str(entries["dtype"]),
        scalars,
        arrays,
        tuple(conduct["gradients"]),
        conduct["seed"],
        layouts=conduct["layouts"],
        cotangents=cotangents,
        aliases=conduct.get("aliases", {}),
        derivative=conduct.get("derivative"),
    )
