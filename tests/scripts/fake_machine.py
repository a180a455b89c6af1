"""A copy of the scripts whose PATH holds only plain tools and fakes, so nothing is really installed."""

import shlex
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PLAIN_TOOLS = [
    "bash",
    "cat",
    "cmp",
    "cp",
    "dirname",
    "env",
    "grep",
    "mkdir",
    "mv",
    "rm",
    "sed",
    "touch",
    "true",
    "xargs",
]


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def lay_toolkit(root, cuda=13000, cudnn_root=None, cudnn_minor=19):
    major = cuda // 1000
    write(root / "include/cuda_runtime_api.h", f"#define CUDART_VERSION  {cuda}\n")
    for name in ("nvrtc.h", "cublas_v2.h", "crt/host_config.h", "nv/target"):
        write(root / "include" / name)
    for name in ("cudart", "nvrtc", "cublas"):
        write(root / f"lib/lib{name}.so.{major}")
    write(
        (cudnn_root or root) / "include/cudnn_version.h", f"#define CUDNN_MAJOR 9\n#define CUDNN_MINOR {cudnn_minor}\n"
    )
    write((cudnn_root or root) / "lib/libcudnn.so.9")


def lay_wheels(site, major, cudnn_minor=19):
    nvidia = site / "nvidia"
    lay_toolkit(
        nvidia / ("cu13" if major == 13 else "cuda_runtime"),
        13000 if major == 13 else 12090,
        nvidia / "cudnn",
        cudnn_minor,
    )
    (site / f"nvidia_cudnn_cu{major}-9.19.0.56.dist-info").mkdir()


class FakeMachine:
    """Starts as root's machine, with every package, no driver, no CUDA and no network."""

    def __init__(self, folder):
        self.folder = folder
        self.project = folder / "project"
        self.bin = folder / "bin"
        self.system = folder / "system"
        self.site_packages = folder / "site-packages"
        for name in ("scripts", "cmake"):
            shutil.copytree(ROOT / name, self.project / name)
        write(folder / "calls")
        self.bin.mkdir()
        for tool in PLAIN_TOOLS:
            (self.bin / tool).symlink_to(shutil.which(tool))
        for command in ("g++", "ninja", "apt-get"):
            self.fake(command)
        self.fake("id", "echo 0")
        self.fake("dpkg-query", "printf installed")
        self.fake("python3", f"echo '{self.site_packages}'")
        self.fake(self.project / ".deps/venv/bin/python", "[[ $3 != install ]]")
        # The real CMake judges each source, with the system's folders swapped for ours. It builds nothing.
        self.fake(
            "cmake",
            f"""[[ $2 == -P ]] || exit 0
            [[ $1 != *= ]] || set -- "$1{self.system}" "${{@:2}}"
            exec {shlex.quote(shutil.which("cmake"))} "$@" """,
        )

    def fake(self, command, body=""):
        path = self.bin / command
        write(path, f'#!/usr/bin/env bash\necho "{path.name} $*" >>"{self.folder}/calls"\n{body}\n')
        path.chmod(0o755)

    def lack_package(self, package):
        self.fake("dpkg-query", f"[[ $3 != {package} ]] && printf installed")

    def have_driver(self, cuda, cards="9.0"):
        banner = f"| NVIDIA-SMI 570.86   Driver Version: 570.86   CUDA Version: {cuda}   |"
        self.fake("nvidia-smi", f"if (($# == 0)); then echo '{banner}'; else printf '%s\\n' {cards}; fi")

    def serve_wheels(self, major, cudnn_minor=19):
        lay_wheels(self.folder / "served", major, cudnn_minor)
        download = f"[[ $3 != install ]] || cp -r '{self.folder}/served' .deps/wheels.partial"
        self.fake(self.project / ".deps/venv/bin/python", download)

    def serve_conda(self, command):
        lay_toolkit(self.folder / "channel")
        self.fake(command, f"cp -r '{self.folder}/channel' .deps/conda")

    def run(self, script, *arguments, **variables):
        command = [self.project / "scripts" / script, *arguments]
        environment = {"PATH": str(self.bin), **variables}
        return subprocess.run(command, env=environment, cwd=self.folder, capture_output=True, text=True, check=False)

    def calls(self, start):
        return [line for line in (self.folder / "calls").read_text().splitlines() if line.startswith(start)]

    def roots(self):
        return [Path(line) for line in (self.project / ".deps/nvidia-roots").read_text().splitlines()]
