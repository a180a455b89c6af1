"""The exported header's choices, run through cuDNN by tests/cache/consumer."""

import os
import re
import shutil
import subprocess

import pytest
from caches import write_cache
from programs import BIN, ROOT
from test_cache_header import entry_of

DENSE = "n2c64h14w18_k32r3s3_pad1_fp16_nhwc"
STRICT = "n2c16h15w17_k24r3s3_pad1_fp32_nchw"
# On an H100, cuDNN's best matmul is a sixth faster here than its best convolution.
POINTWISE = "n1c512h28w28_k256r1s1_fp16_nhwc"


def output_of(user, *command):
    done = subprocess.run(command, cwd=user.folder, env=user.environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def consumer_output(user, *arguments):
    """Exports the user's cache, and builds and runs the consumer."""
    shutil.copytree(ROOT / "tests/cache/consumer", user.folder, dirs_exist_ok=True)
    user.run("cache", "export", "-o", "choices.hpp")
    record = ROOT / ".deps/nvidia-roots"
    roots = os.environ.get("CONVTUNE_NVIDIA_ROOTS", record.read_text().replace("\n", ";") if record.exists() else "")
    settings = [f"-DNVIDIA_SEARCH={ROOT / 'cmake/Nvidia.cmake'}", f"-DCONVTUNE_NVIDIA_ROOTS={roots}"]
    output_of(user, "cmake", "-B", "build", "-G", "Ninja", *settings)
    output_of(user, "cmake", "--build", "build")
    # It needs the tuner's cuDNN. That opens NVRTC by name for some engines, and should get the tuner's too.
    loaded = output_of(user, "ldd", BIN / "convtune")
    folders = [re.search(rf"=> (.*)/lib{name}\.so", loaded)[1] for name in ("cudnn", "nvrtc")]
    user.environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *folders]))
    return output_of(user, "build/run_choices", *arguments)


def build_made_up_choices(user, cudnn):
    configs = {
        DENSE: ["algo=implicit_precomp_gemm math=tensor_op", "engine=1"],
        STRICT: ["algo=winograd math=fma", "engine=1 knobs=2:4"],
        POINTWISE: ["algo=implicit_gemm math=default", "matmul engine=0"],
    }
    entries = [entry_of(problem, cudnn, *pair, gpu="H100") for problem, pair in configs.items()]
    write_cache(user, entries)
    assert consumer_output(user, "H100", "132").splitlines() == [
        "3x3 fp16 nhwc, legacy: algorithm 1, math type 1",
        "3x3 fp16 nhwc, graph: convolution engine 1",
        "3x3 fp32 nchw, legacy: algorithm 6, math type 3",
        "3x3 fp32 nchw, graph: convolution engine 1 2:4",
        "1x1 fp16 nhwc, legacy: algorithm 0, math type 0",
        "1x1 fp16 nhwc, graph: matmul engine 0",
    ]


def test_exported_choices_match_a_plain_loop_on_the_gpu(user):
    del user.environment["CUDA_VISIBLE_DEVICES"]
    user.environment |= os.environ
    with user.start("tune", DENSE, STRICT, "--providers", "cudnn", "--effort", "quick") as tune:
        _, errors = tune.communicate()
    if "no usable GPU" in errors:
        build_made_up_choices(user, re.search(r"^cuDNN +(\S+)", user.run("doctor", status=3).stdout, re.MULTILINE)[1])
        pytest.skip("no usable GPU: the consumer compiles, links and builds its descriptors, but ran nothing")
    assert tune.returncode == 0, errors
    user.run("tune", POINTWISE, "--providers", "cudnn")  # quick effort tries no matmul
    output = consumer_output(user)
    print(output)
    assert output.count(": within ") == 6
