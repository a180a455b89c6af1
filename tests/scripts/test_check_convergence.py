"""scripts/check_convergence.py on small SASS listings, and its command line with a stand-in for nvdisasm."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "check_convergence.py"
analyze = runpy.run_path(str(SCRIPT))["analyze"]

FAULTY = """
S2R R0, SR_TID.X
.L_x_0:
VIADD R0, R0, 0x80
ISETP.GE.AND P0, PT, R0, UR4, PT
@!P0 BRA `(.L_x_0)
BAR.SYNC 0x0
EXIT
"""
SOUND = FAULTY.replace(".L_x_0:", "BSSY B0, `(.L_x_1)\n.L_x_0:").replace("BAR", "BSYNC B0\n.L_x_1:\nBAR")
FINDING = "the branch at 0x0030 may reach BAR.SYNC at 0x0040 with its warp diverged"
TEST_R1 = "ISETP.NE.AND P0, PT, R1, RZ, PT"
# Its cubins are the ELF magic and then their own disassembly.
NVDISASM = """#!/bin/sh
[ "$1" = -c ] || exit 0
if grep -q truncated "$2"; then printf 'nvdisasm fatal   : %s\\nappears truncated\\n' "$2" >&2; exit 1; fi
tail -c +5 "$2"
"""


def listing(**functions):
    lines = []
    for name, body in functions.items():
        lines += [f'\t.section\t.text.{name},"ax",@progbits', f"{name}:"]
        address = 0
        for line in body.strip().splitlines():
            lines.append(line if line.endswith(":") else f"        /*{address:04x}*/    {line} ;")
            address += 0 if line.endswith(":") else 16
    return "\n".join(lines) + "\n"


def findings(body):
    return analyze(listing(convolve=body))["convolve"]


def branch_on_p0(steps, branch="@P0 BRA `(.L_x_0)"):
    return "\n".join(["S2R R0, SR_TID.X", *steps, branch, "NOP", ".L_x_0:", "BAR.SYNC 0x0", "EXIT"])


def test_a_divergent_loop_that_ends_at_a_barrier_is_found():
    assert findings(FAULTY) == [FINDING]


@pytest.mark.parametrize("body", [SOUND, *(FAULTY.replace("BAR", f"{end}\nBAR") for end in ("WARPSYNC.ALL", "EXIT"))])
def test_a_warp_that_converges_or_exits_first_is_clean(body):
    assert findings(body) == []


def test_the_barrier_is_found_through_a_jump_back():
    assert len(findings(".L_x_1:\nBAR.SYNC 0x0" + FAULTY.replace("BAR.SYNC 0x0", "BRA `(.L_x_1)"))) == 1


def test_a_value_that_differs_only_from_the_second_trip_is_found():
    assert (
        len(findings(FAULTY.replace("VIADD R0, R0, 0x80", "MOV R2, R1\nMOV R1, R0").replace("PT, R0", "PT, R2"))) == 1
    )


def test_a_predicate_may_be_an_operand_of_the_branch():
    assert len(findings(branch_on_p0(["MOV R1, R0", TEST_R1], "BRA P0, `(.L_x_0)"))) == 1


@pytest.mark.parametrize(
    "steps",
    [
        ["S2R R1, SR_CTAID.X", TEST_R1],
        ["MOV R1, UR0", TEST_R1],
        ["SHF.R.U32.HI R1, RZ, 0x5, R0", TEST_R1],
        ["MOV R2, R0", "SHF.R.U32.HI R1, RZ, 0x5, R2", TEST_R1],
        ["LOP3.LUT R1, R0, 0x60, RZ, 0xc0, !PT", TEST_R1],
        ["SHFL.IDX PT, R1, R0, RZ, 0x1f", TEST_R1],
        ["ISETP.GE.AND P0, PT, R0, 0x40, PT"],
        ["ISETP.GT.U32.AND P0, PT, R0, 0x3f, PT"],
        ["VIADD R1, R0, 0x1", "LDC R1, c[0x0][0x210]", TEST_R1],
        ["VIADD R1, R0, 0x1", "LDC.64 R0, c[0x0][0x210]", TEST_R1],
    ],
    ids="; ".join,
)
def test_a_branch_on_what_a_warp_shares_is_clean(steps):
    assert findings(branch_on_p0(steps)) == []


@pytest.mark.parametrize(
    "steps",
    [
        ["S2R R1, SR_LANEID", TEST_R1],
        ["SHF.R.U32.HI R1, RZ, 0x4, R0", TEST_R1],
        ["LOP3.LUT P0, RZ, R0, 0x1f, RZ, 0xc0, !PT"],
        ["ISETP.GT.AND P0, PT, R0, 0x40, PT"],
        ["ISETP.EQ.AND P0, PT, R0, 0x40, PT"],
        ["IADD3 R2, P0, R0, UR4, RZ"],
        ["LDS.64 R0, [R0]", TEST_R1],
        ["VIADD R1, R0, 0x1", "@P1 MOV R1, 0x1", TEST_R1],
        ["ISETP.EQ.AND P1, PT, R0, RZ, PT", "@P1 MOV R1, 0x1", TEST_R1],
    ],
    ids="; ".join,
)
def test_a_branch_on_what_differs_between_lanes_is_found(steps):
    assert len(findings(branch_on_p0(steps))) == 1


def test_each_function_is_analyzed_alone():
    no_index = FAULTY.replace("S2R R0, SR_TID.X", "NOP")
    assert analyze(listing(one=SOUND, two=FAULTY, three=no_index)) == {"one": [], "two": [FINDING], "three": []}


def write_kernel(path, key=b"", **functions):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(key + b"\x7fELF" + listing(**functions).encode())


@pytest.fixture
def check(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvdisasm").write_text(NVDISASM)
    (tmp_path / "bin/nvdisasm").chmod(0o755)

    def run(*arguments, **environment):
        command = [sys.executable, SCRIPT, *arguments]
        environment = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", **environment}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout.splitlines(), done.stderr.splitlines()

    return run


def test_a_clean_cubin_passes(check, tmp_path):
    write_kernel(tmp_path / "a.cubin", convolve=SOUND)
    assert check("--nvdisasm", "bin/nvdisasm", "a.cubin", PATH="/usr/bin:/bin") == (0, ["kernels checked: 1"], [])


def test_a_cache_folder_is_checked_without_its_drafts(check, tmp_path):
    key = b"// source that holds \x7fELF\n0123456789abcdef"
    write_kernel(tmp_path / "cache/a.kernel", key, one=SOUND, two=FAULTY)
    write_kernel(tmp_path / "cache/b.kernel", key, one=SOUND)
    (tmp_path / "cache/c.kernel.0badf00d.tmp").touch()
    assert check("cache") == (1, [f"cache/a.kernel: two: {FINDING}", "kernels checked: 3"], [])


@pytest.mark.parametrize(
    ("environment", "folder"),
    [
        ({"CONVTUNE_KERNEL_CACHE": "own", "XDG_CACHE_HOME": "xdg", "HOME": "home"}, "own"),
        ({"CONVTUNE_KERNEL_CACHE": "", "XDG_CACHE_HOME": "xdg", "HOME": "home"}, "xdg/convtune/kernels"),
        ({"HOME": "home"}, "home/.cache/convtune/kernels"),
    ],
)
def test_the_default_is_the_kernel_cache(check, tmp_path, environment, folder):
    write_kernel(tmp_path / folder / "a.kernel", b"key0123456789abcdef", convolve=SOUND)
    assert check(**environment) == (0, ["kernels checked: 1"], [])


def test_an_unreadable_file_hides_no_finding(check, tmp_path):
    write_kernel(tmp_path / "a.cubin", convolve=FAULTY)
    output = [f"a.cubin: convolve: {FINDING}", "kernels checked: 1"]
    assert check("gone", "a.cubin") == (2, output, ["gone: No such file or directory"])


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--fast"], 2, "unrecognized arguments: --fast"),
        ([], 2, "set CONVTUNE_KERNEL_CACHE"),
        (["empty"], 2, "no kernel in empty"),
        (["notes"], 2, "notes: neither a cubin nor"),
        (["short.cubin"], 2, "short.cubin: nvdisasm fatal : short.cubin appears truncated"),
        (["--nvdisasm", "./gone", "empty"], 3, "./gone: No such file or directory"),
        (["--nvdisasm", "./notes", "empty"], 3, "./notes: Permission denied"),
    ],
)
def test_an_error_is_one_line(check, tmp_path, arguments, status, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes").write_text("no kernel")
    (tmp_path / "short.cubin").write_bytes(b"\x7fELF truncated")
    returned, output, [error] = check(*arguments)
    assert (returned, output) == (status, [])
    assert message in error
