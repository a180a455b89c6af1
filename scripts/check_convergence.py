#!/usr/bin/env python3
"""usage: scripts/check_convergence.py [--nvdisasm FILE] [PATH...]

Finds warp-aligned instructions, such as BAR.SYNC, that follow a branch on lane-dependent data with no BSYNC or WARPSYNC
between. CUDA 13.0 once compiled a loop that way, and the barrier after it opened early on an H100.
This is a heuristic for sm_90 that follows no calls or indirect branches: it can miss a fault, or report a sound kernel.

A PATH is a cubin, a file of the kernel cache, or a folder of either.
Exit status: 0 clean, 1 findings, 2 bad usage, an unreadable file or no kernel, 3 no nvdisasm.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, NoReturn

ALIGNED = ("BAR.", "LDSM", "STSM", "HMMA", "HGMMA", "SHFL", "WARPGROUP", "UCGABAR")
NO_RESULT = ("ST", "BRA", "LDGSTS", "BAR", "EXIT", "BSSY", "BSYNC", "WARPSYNC", "RED")
SECTION = re.compile(r"^\s*\.section\s+\.text\.([^,\s]+).*", re.MULTILINE)
INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]+)\*/\s+(?:(@!?U?P\w+)\s+)?([\w.]+)\s*(.*?)\s*;")
REGISTER = re.compile(r"(?<![A-Z_])([RP])(\d+)(\.64)?")  # not UR or UP, which a warp shares
CUBIN_START = re.compile(rb"(?:\A|[0-9a-f]{16})(?=\x7fELF)")  # in the cache, a key and a digest come first


class Lanes(IntEnum):
    """What a register holds across a warp. Where paths meet, the greater wins."""

    SAME = 0
    THREAD_INDEX = 1
    DIFFERENT = 2


State = dict[str, Lanes]  # only the registers that are not SAME


class Instruction(NamedTuple):
    address: str
    guard: str
    opcode: str
    operands: list[str]
    successors: list[int]


def parse(listing: str) -> list[Instruction]:
    code: list[Instruction] = []
    labels = {}
    for line in listing.splitlines():
        if match := INSTRUCTION.match(line):
            code.append(Instruction(match[1], match[2] or "", match[3], re.split(r",\s*", match[4]), []))
        elif match := re.match(r"(\S+):", line):
            labels[f"`({match[1]})"] = len(code)
    for i, (_, guard, opcode, operands, successors) in enumerate(code):
        branches = opcode.startswith("BRA")
        targets = [labels.get(operands[-1], len(code))] if branches else []
        if guard or (branches and len(operands) > 1) or not opcode.startswith(("BRA", "BRX", "EXIT", "RET")):
            targets.append(i + 1)
        successors.extend(target for target in targets if target < len(code))
    return code


def registers(operands: list[str], width: int = 1) -> list[str]:
    found = REGISTER.findall(" ".join(operands))
    return [f"{kind}{int(n) + i}" for kind, n, pair in found for i in range(2 if pair else width if kind == "R" else 1)]


def drops_lane_bits(opcode: str, operands: list[str]) -> bool:
    """Whether this operation on the thread index gives one value a warp."""
    match opcode.split("."), [int(operand, 16) for operand in operands if re.fullmatch(r"0x[0-9a-f]+", operand)]:
        case ["SHF", "R", *_], [shift, *_]:
            return shift >= 5
        case ["LOP3", *_], [mask, 0xC0]:  # the truth table of a & b
            return mask % 32 == 0
        case ["ISETP", "LT" | "GE" | "LE" | "GT" as comparison, *_], [bound, *_]:
            return (bound + (comparison in ("LE", "GT"))) % 32 == 0
    return False


def result_lanes(opcode: str, sources: list[str], state: State) -> Lanes:
    if opcode == "S2R" and sources == ["SR_TID.X"]:
        return Lanes.THREAD_INDEX
    if (opcode == "S2R" and "LANE" in sources[0]) or opcode.startswith("ELECT"):
        return Lanes.DIFFERENT
    varying = [state[register] for register in registers(sources) if register in state]
    if not varying or opcode.startswith(("SHFL.IDX", "VOTE")):
        return Lanes.SAME
    if varying == [Lanes.THREAD_INDEX] and opcode.startswith(("MOV", "IMAD.MOV")):
        return Lanes.THREAD_INDEX
    return Lanes.SAME if varying == [Lanes.THREAD_INDEX] and drops_lane_bits(opcode, sources) else Lanes.DIFFERENT


def state_after(instruction: Instruction, state: State) -> State:
    _, guard, opcode, operands, _ = instruction
    if opcode.startswith(NO_RESULT):
        return state
    two_results = opcode.startswith(("ISETP", "FSETP", "DSETP", "PLOP3", "SHFL"))
    results = 2 if two_results or (opcode.startswith("LOP3") and operands[0].startswith("P")) else 1
    while opcode.startswith(("IADD3", "LEA")) and re.fullmatch(r"P\w", operands[results]):  # carries
        results += 1
    width = 4 if ".128" in opcode else 2 if ".64" in opcode or "WIDE" in opcode or opcode == "CS2R" else 1
    lanes = Lanes.DIFFERENT if state.keys() & registers([guard]) else result_lanes(opcode, operands[results:], state)
    written = dict.fromkeys(registers(operands[:results], width), lanes)
    # A guarded write may not happen, so the old value may remain.
    return join(state, written) if guard else {name: held for name, held in (state | written).items() if held}


def join(one: State, other: State) -> State:
    return one | {name: held for name, held in other.items() if held > one.get(name, Lanes.SAME)}


def divergent_branches(code: list[Instruction]) -> list[Instruction]:
    states: dict[int, State] = {0: {}} if code else {}
    pending = set(states)
    while pending:
        pending.remove(i := min(pending))  # in address order, a loop settles before what follows it
        after = state_after(code[i], states[i])
        for j in code[i].successors:
            if (joined := join(states.get(j, {}), after)) != states.get(j):
                states[j] = joined
                pending.add(j)
    branches = [(code[i], states[i]) for i in sorted(states) if code[i].opcode.startswith("BRA")]
    return [branch for branch, state in branches if state.keys() & registers([branch.guard, *branch.operands[:-1]])]


def aligned_before_convergence(code: list[Instruction], branch: Instruction) -> Instruction | None:
    reached = list(branch.successors)
    for i in reached:
        if code[i].opcode.startswith(ALIGNED):
            return code[i]
        if not code[i].opcode.startswith(("BSYNC", "WARPSYNC")):
            reached += [j for j in code[i].successors if j not in reached]
    return None


def analyze(disassembly: str) -> dict[str, list[str]]:
    """The findings in each function of the output of nvdisasm -c."""
    _, *parts = SECTION.split(disassembly)
    return {
        name: [
            f"the branch at 0x{branch.address} may reach {aligned.opcode} at 0x{aligned.address} with its warp diverged"
            for branch in divergent_branches(code)
            if (aligned := aligned_before_convergence(code, branch))
        ]
        for name, code in zip(parts[::2], map(parse, parts[1::2]), strict=True)
    }


def check(path: Path, nvdisasm: str) -> dict[str, list[str]]:
    contents = path.read_bytes()
    if not (start := CUBIN_START.search(contents)):
        raise ValueError("neither a cubin nor a file of the kernel cache")
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        Path(cubin.name).write_bytes(contents[start.end() :])
        run = subprocess.run([nvdisasm, "-c", cubin.name], capture_output=True, text=True, check=False)
    if run.returncode != 0:
        reason = " ".join(run.stderr.replace(cubin.name, path.name).split())
        raise ValueError(reason or f"nvdisasm failed with status {run.returncode}")
    return analyze(run.stdout)


def fail(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


def default_cache_folder() -> Path:
    """Follows default_kernel_cache_folder in kernels/disk_cache.cpp."""
    below = {"CONVTUNE_KERNEL_CACHE": "", "XDG_CACHE_HOME": "convtune/kernels", "HOME": ".cache/convtune/kernels"}
    folders = [Path(os.environ[name], rest) for name, rest in below.items() if os.environ.get(name)]
    return folders[0] if folders else fail(2, "there is no kernel cache: give a PATH, or set CONVTUNE_KERNEL_CACHE")


def kernel_files(path: Path) -> list[Path]:
    return sorted(file for file in path.iterdir() if file.suffix in (".kernel", ".cubin")) if path.is_dir() else [path]


def main() -> int:
    parser = argparse.ArgumentParser(
        usage=argparse.SUPPRESS, description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="default: the kernel cache")
    parser.add_argument("--nvdisasm", default="nvdisasm", metavar="FILE", help="default: the one on the PATH")
    arguments = parser.parse_args()
    paths = arguments.paths or [default_cache_folder()]
    try:
        subprocess.run([arguments.nvdisasm, "--version"], capture_output=True, check=False)
    except OSError as error:
        fail(3, f"{arguments.nvdisasm}: {error.strerror}: put CUDA's nvdisasm on the PATH, or give --nvdisasm FILE")
    try:
        files = [file for path in paths for file in kernel_files(path)]
    except OSError as error:
        fail(2, f"{error.filename}: {error.strerror}")

    status = kernels = 0
    with ProcessPoolExecutor() as pool:
        for file, job in [(file, pool.submit(check, file, arguments.nvdisasm)) for file in files]:
            try:
                for name, findings in job.result().items():
                    kernels += 1
                    for finding in findings:
                        print(f"{file}: {name}: {finding}", flush=True)
                        status = max(status, 1)
            except (OSError, ValueError) as error:
                print(f"{file}: {getattr(error, 'strerror', error)}", file=sys.stderr)
                status = 2
    if kernels > 0:
        print(f"kernels checked: {kernels}")
    elif status == 0:
        fail(2, f"no kernel in {', '.join(map(str, paths))}: give a cubin, or a kernel cache that a run has filled")
    return status


if __name__ == "__main__":
    sys.exit(main())
