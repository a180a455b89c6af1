"""Which GPU a call leaves current, on a stand-in for CUDA's runtime."""

import subprocess

from extension import ROOT, cuda_includes, linked_cudart


def test_a_call_goes_back_only_to_a_gpu_that_is_in_use(tmp_path):
    probe = tmp_path / "probe"
    folders = [*cuda_includes(linked_cudart()[0]), ROOT / "include", ROOT / "python/native"]
    source = ROOT / "tests/python/current_gpu_probe.cc"
    subprocess.run(["c++", "-std=c++20", *[f"-I{folder}" for folder in folders], source, "-o", probe], check=True)
    for arguments, expected in [("0 1", "1 1: 1"), ("0 1 0", "1 0: 0 1"), ("2 1 2", "1 2: 1 2"), ("0 -1", "0 0:")]:
        assert subprocess.check_output([probe, *arguments.split()], text=True) == expected
