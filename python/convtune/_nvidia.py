"""Where NVIDIA's libraries are. The build runs this file, which then prints the roots for cmake/Nvidia.cmake."""

import ctypes
import os
import re
import sys
from pathlib import Path

# CUDA 13's wheels share one folder. CUDA 12's have one each, and cuDNN's has the same name for both.
WHEEL_FOLDERS = {
    13: ["cu13", "cudnn"],
    12: ["cuda_runtime", "cuda_nvrtc", "cuda_nvcc", "cuda_cccl", "cublas", "cudnn"],
}
LIBRARY = re.compile(r"/.*/lib(cudart|nvrtc|cublas|cudnn)\.so[.0-9]*$")


def wheel_roots(major: int) -> list[Path]:
    places = (Path(entry, "nvidia", name) for entry in sys.path if entry for name in WHEEL_FOLDERS[major])
    return [place.absolute() for place in places if place.is_dir()]


def loaded_libraries() -> dict[str, Path]:
    """The files that this process has loaded, such as PyTorch's cuDNN, by names such as `cudnn`."""
    lines = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
    return {found[1]: Path(found[0]) for found in map(LIBRARY.search, lines) if found}


def library_folders() -> list[Path]:
    """The wheels' folders, for either release of CUDA: their libraries differ in name, but for cuDNN's."""
    folders = dict.fromkeys(root / "lib" for major in WHEEL_FOLDERS for root in wheel_roots(major))
    return [folder for folder in folders if folder.is_dir()]


def preload(soname: str) -> None:
    """Loads a library from its wheel, unless the process has one of that name or LD_LIBRARY_PATH offers one."""
    try:
        ctypes.CDLL(soname, os.RTLD_NOLOAD)
    except OSError:
        chosen = [Path(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
        for folder in chosen + library_folders():
            if (folder / soname).exists():
                ctypes.CDLL(str(folder / soname))
                return


def preload_nvrtc_builtins() -> None:
    """NVRTC opens them by name, and does not look beside itself."""
    if nvrtc := loaded_libraries().get("nvrtc"):
        for builtins in nvrtc.parent.glob("libnvrtc-builtins.so.*.*"):
            ctypes.CDLL(str(builtins))


if __name__ == "__main__":
    print(*wheel_roots(12 if os.environ.get("CONVTUNE_CUDA") == "12" else 13), sep=";")
