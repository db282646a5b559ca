"""Arrays and a JSON description in one safetensors file. Nothing here unpickles."""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from . import files
from .errors import InputError
from .validation import require_version


def write_tensors(
    path: Path, kind: str, arrays: Mapping[str, np.ndarray], about: dict[str, Any]
) -> None:
    arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
    stored = {"kind": kind, **about}
    # One key, because safetensors writes several in no fixed order.
    metadata = {"lingerstone": json.dumps(stored | {"sha256": _digest(arrays, stored)})}
    files.replace(path, safetensors.numpy.save(arrays, metadata))


def read_tensors(
    path: Path, kind: str, newest: int, max_bytes: int
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    try:
        if not path.is_file():
            raise InputError("there is no such file")
        if path.stat().st_size > max_bytes:
            raise InputError(f"it is larger than the limit of {max_bytes:,} bytes")
        if zipfile.is_zipfile(path) and "policy.pth" in zipfile.ZipFile(path).namelist():
            raise InputError(
                "it is a Stable-Baselines3 model, and loading one can run code. Load it yourself, "
                "and give lingerstone.SB3Agent(model), or a function that returns that as "
                "package.module:name"
            )
        with safetensors.safe_open(path, "numpy") as file:
            about = json.loads((file.metadata() or {}).get("lingerstone", "{}"))
            require_version(about, newest, kind)
            if about.get("kind") != kind:
                raise InputError(f"it is a Lingerstone {about.get('kind')} file")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if about.pop("sha256", None) != _digest(arrays, about):
            raise InputError("it is damaged: its checksum does not match")
    except InputError as error:
        raise InputError(f"cannot load the {kind} {path}: {error}") from None
    except (
        OSError,
        ValueError,
        TypeError,
        RecursionError,
        zipfile.BadZipFile,
        safetensors.SafetensorError,
    ) as error:
        raise InputError(
            f"cannot load the {kind} {path}: it is damaged or not safetensors ({error})"
        ) from None
    return arrays, about


def _digest(arrays: Mapping[str, np.ndarray], about: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(about).encode())
    for name in sorted(arrays):
        digest.update(name.encode() + arrays[name].tobytes())
    return digest.hexdigest()
