"""Runs the built programs as a user would, in a folder of the test's own and with no GPU in sight."""

import csv
import io
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("CONVTUNE_BIN", ROOT / "build" / "bin")).resolve()
CACHE = "convtune-cache.jsonl"
CPU = ("--device", "cpu")
QUICK = (*CPU, "--effort", "quick")
TINY = "n1c4h8w8_k4r3s3_fp16_nhwc"
OTHER = "n2c3h5w7_k6r1s1_fp32_nchw"
ENDLESS = "n1c256h64w64_k256r5s5_fp16_nhwc"  # on the CPU device
MODEL = "name,n,c,h,w,k,r,s,pad,count\nstem,1,3,9,9,4,3,3,0,1\nblock,1,4,6,6,4,3,3,1,7\n"
# Defines convolve(n), which logs a call as cuDNN would.
LOGGING_PROGRAM = """
import os, sys

def convolve(n):
    lines = []
    for name, first in [("xDesc", n), ("wDesc", 1), ("yDesc", n)]:
        lines += [f"{name}:", " dataType: val=CUDNN_DATA_HALF (2);", f" dimA: val=[{first},1,1,1];"]
        lines += [" strideA: val=[1,1,1,1];"]
    lines += ["convDesc:", " mode: val=CUDNN_CROSS_CORRELATION (1);", " padA: val=[0,0];", " strideA: val=[1,1];"]
    lines += [" dilationA: val=[1,1];", "Time: 0"]
    assert os.environ["CUDNN_LOGLEVEL_DBG"] == "3"
    with open(os.environ["CUDNN_LOGDEST_DBG"], "w") as log:
        print("I! CuDNN (v91900 1) function cudnnConvolutionForward() called:", *lines, sep="\\ni! ", file=log)

"""


class User:
    def __init__(self, folder, kernel_cache):
        self.folder = folder
        self.environment = {**os.environ, "CONVTUNE_KERNEL_CACHE": str(kernel_cache), "CUDA_VISIBLE_DEVICES": ""}

    def start(self, *arguments, program="convtune", **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [BIN / program, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, text=True, **pipes | options)

    def run(self, *arguments, status=0, text="", **options):
        """Gives it `text` on standard input, and checks its exit status."""
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(text, timeout=120)
            finally:
                process.kill()
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def error(self, *arguments, status, **options):
        """The message of a run that must print one line and nothing else."""
        run = self.run(*arguments, status=status, **options)
        assert run.stdout == ""
        assert len(run.stderr.splitlines()) == 1, run.stderr
        assert run.stderr.startswith("convtune: ")
        return run.stderr

    def rows(self, name):
        return rows_of((self.folder / name).read_text())

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def winners(rows):
    return [row for row in rows if "winner" in row["roles"].split("+")]


def column(rows, *names):
    return [row[names[0]] if len(names) == 1 else tuple(row[name] for name in names) for row in rows]
