"""Moves arrays between NumPy, DLPack and the frameworks. Each is imported when it is asked for."""

import importlib
import re

from backcheck._frameworks.base import Array, Framework

__all__ = ["Array", "Framework", "load", "name_of_framework", "place_of"]

_PACKAGES = {
    "numpy": "numpy",
    "torch": "torch",
    "jax": "jax",
    "cupy": "cupy-cuda13x",
    "paddle": "paddlepaddle",
}


def place_of(device: str) -> tuple[bool, int]:
    """Whether the device is a GPU, and which."""
    parts = re.fullmatch(r"cpu|(cuda)(?::(\d{1,4}))?", str(device).lower())
    if not parts:
        raise ValueError(f"device: expected cpu, cuda or cuda:N, got {device!r}")
    return bool(parts[1]), int(parts[2] or 0)


def load(name: str = "numpy", device: str | None = None) -> Framework:
    """The framework on `cpu`, `cuda` or `cuda:N`; by default on the CPU, if it has arrays there."""
    if name not in _PACKAGES:
        raise ValueError(f"framework: expected one of {', '.join(_PACKAGES)}, got {name!r}")
    on_gpu, ordinal = place_of(device or ("cuda" if name == "cupy" else "cpu"))
    if name == "numpy" and on_gpu:
        raise ValueError(f"NumPy has no arrays on {device}: name a framework, such as torch")
    if name == "cupy" and not on_gpu:
        raise ValueError("CuPy has no arrays on the CPU: use the device cuda")
    try:
        module = importlib.import_module(f"{__name__}._{name}")
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        message = f"the framework {name} is not installed: pip install {_PACKAGES[name]}"
        raise ModuleNotFoundError(message, name=name) from None
    framework: Framework = module.Adapter(on_gpu, ordinal)
    return framework


def name_of_framework(value: object) -> str | None:
    """The framework whose array this is, if any. Imports nothing."""
    if not hasattr(value, "shape"):
        return None
    packages = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    names = ("jax" if package == "jaxlib" else package for package in packages)
    return next((name for name in names if name in _PACKAGES), None)
