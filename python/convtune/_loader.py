"""Loads the extension module, with the libraries of NVIDIA's wheels."""

import functools
import importlib
import importlib.util
import sys
from pathlib import Path

from convtune import _nvidia
from convtune._errors import MachineError

NOT_BUILT = "convtune's native part is not built: run `pip install .` in its source"


def package_file(name: str) -> Path:
    """An editable install keeps what it built in a second folder."""
    for folder in sys.modules["convtune"].__path__:
        if Path(folder, name).exists():
            return Path(folder, name)
    raise MachineError(NOT_BUILT)


def cuda_major() -> str:
    """The release of CUDA that the package was built for."""
    return package_file("cuda-major.txt").read_text().strip()


@functools.cache
def load_native() -> None:
    """After this, `convtune._native` can be imported."""
    if importlib.util.find_spec("convtune._native") is None:
        raise MachineError(NOT_BUILT)
    try:
        major = cuda_major()
        for soname in (f"libcudart.so.{major}", f"libnvrtc.so.{major}", "libcudnn.so.9"):
            _nvidia.preload(soname)
        importlib.import_module("convtune._native")
        _nvidia.preload_nvrtc_builtins()
    except (ImportError, OSError) as error:
        raise MachineError(f"cannot load convtune's native part: {error}. Install it with its dependencies") from error
