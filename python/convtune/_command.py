"""The `convtune` command, which the package carries as a program of its own."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NoReturn

from convtune import _nvidia
from convtune._errors import Error, InputError, MachineError
from convtune._loader import package_file

Effort = Literal["quick", "normal", "exhaustive"]
Objective = Literal["device", "eager"]
StrPath = str | os.PathLike[str]
DEFAULT_CACHE = "convtune-cache.jsonl"
_IDLE_PID = "CONVTUNE_IDLE_PID"


def environment(first: Iterable[Path], last: Iterable[Path]) -> dict[str, str]:
    """This process's, with those folders around the ones in LD_LIBRARY_PATH."""
    folders = [*map(str, first), os.environ.get("LD_LIBRARY_PATH"), *map(str, last)]
    return os.environ | {"LD_LIBRARY_PATH": ":".join(filter(None, folders))} if any(folders) else dict(os.environ)


def main() -> NoReturn:
    try:
        program = package_file("bin/convtune")
    except MachineError as error:
        print(f"convtune: {error}", file=sys.stderr)
        sys.exit(3)
    folders = _nvidia.library_folders()
    if sys.argv[1:2] == ["capture"]:
        # The program that it starts must keep its own libraries. Those beside the package are in our RUNPATH anyway.
        folders = [folder for folder in folders if not folder.is_relative_to(program.parents[2])]
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(program, ["convtune", *sys.argv[1:]], environment([], folders))


@contextlib.contextmanager
def declared_idle() -> Iterator[None]:
    """Tells the tuner that this process, whose work on the GPU has ended, only waits. Another thread might not."""
    declares = threading.active_count() == 1 and _IDLE_PID not in os.environ
    if declares:
        os.environ[_IDLE_PID] = str(os.getpid())
    try:
        yield
    finally:
        if declares:
            del os.environ[_IDLE_PID]


def tune(
    problems: StrPath | Iterable[StrPath],
    cache: StrPath = DEFAULT_CACHE,
    *,
    device: int | Literal["cpu"] = 0,
    effort: Effort = "normal",
    objective: Objective = "device",
    max_workspace_bytes: int | None = None,
    deterministic: bool = False,
    flags: Sequence[str] = (),
    verbose: bool = True,
) -> bool:
    """Runs `convtune tune` on problems' texts, suites or files, with any further `flags`, in a process of its own.

    Returns whether every problem has a valid candidate. `verbose` passes its progress on to standard error.
    """
    inputs = [problems] if isinstance(problems, str | os.PathLike) else list(problems)
    if not inputs:
        return True
    command: list[StrPath] = [package_file("bin/convtune"), "tune", f"--cache={os.fspath(cache)}", f"--device={device}"]
    command += [f"--effort={effort}", f"--objective={objective}", *flags]
    if max_workspace_bytes is not None:
        command.append(f"--max-workspace={max_workspace_bytes}")
    if deterministic:
        command.append("--deterministic")
    # With other versions than this process has loaded, what it measures would be stale here.
    loaded = _nvidia.loaded_libraries()
    in_use = [loaded[name].parent for name in ("cudnn", "nvrtc", "cublas", "cudart") if name in loaded]
    last_line = ""
    with subprocess.Popen(
        [*command, "--", *inputs],
        env=environment(dict.fromkeys(in_use), _nvidia.library_folders()),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
    ) as process:
        try:
            for line in process.stderr or ():
                if line.startswith("convtune: ") or not last_line.startswith("convtune: "):
                    last_line = line
                if verbose:
                    print(line, end="", file=sys.stderr, flush=True)
        except BaseException:
            process.terminate()
            raise
    if process.returncode in (0, 1):
        return process.returncode == 0
    kind = {2: InputError, 3: MachineError}.get(process.returncode, Error)
    raise kind(f"tuning ended with status {process.returncode}: {last_line.removeprefix('convtune: ').strip()}")
