"""The exported header, in a program that links only cuDNN."""

import re
import subprocess

from caches import GPU_ENTRY, winner_in, write_cache
from programs import BIN

GPU = 'H100 "x"\\\n@targets@ */ ??/ é'
PLAIN = "n1c64h56w56_k32r3s3_pad1_fp16_nhwc"
CONSUMER = r"""
#include "choices.hpp"
#include "choices.hpp"

#include <cudnn.h>

#include <cstdio>

using namespace convtune_choices;

int main(int, char** arguments) {
  const Target target{arguments[1], 132, cudnnGetVersion()};
  const Problem plain{1, 64, 32, 1, {}, {56, 3, 1}, {56, 3, 1}};
  Problem wgrad = plain, fused = plain, untuned = plain;
  wgrad.pass = Pass::wgrad;
  fused.bias = true;
  fused.activation = Activation::relu;
  untuned.w.pad_end = 2;
  const Problem deep{2, 8, 16, 2, {4, 3}, {9, 3, 0, 0, 2}, {7, 1}, DataType::fp32, Layout::nchw, Pass::dgrad};
  for (const Problem& problem : {plain, wgrad, fused, deep, untuned}) {
    if (const LegacyChoice* choice = find_legacy(target, problem)) {
      cudnnConvolutionDescriptor_t convolution = nullptr;
      cudnnCreateConvolutionDescriptor(&convolution);
      if (cudnnSetConvolutionMathType(convolution, static_cast<cudnnMathType_t>(choice->math_type))) return 1;
      std::printf("algo %d math %d workspace %ld", choice->algorithm, choice->math_type,
                  static_cast<long>(choice->measured.workspace_bytes));
    }
    if (const GraphChoice* choice = find_graph(target, problem)) {
      std::printf(" %s %ld", choice->matmul ? "matmul" : "engine", static_cast<long>(choice->engine));
      for (std::size_t i = 0; i < choice->knob_count; ++i)
        std::printf(" %d:%ld", choice->knobs[i].type, static_cast<long>(choice->knobs[i].value));
    }
    std::puts(";");
  }
  const Target upgraded{target.gpu, 132, target.cudnn_version + 100};
  std::printf("%d %d %d\n", is_tuned_for(target), is_tuned_for(upgraded), find_legacy(upgraded, plain) != nullptr);
}
"""


def entry_of(problem, cudnn, *configs, gpu=GPU):
    """The earlier configs are faster, and need more workspace."""
    candidates = []
    for place, config in enumerate(configs, 1):
        candidate = winner_in(GPU_ENTRY) | {"config": config, "roles": []}
        candidate["provider"] = "cudnn-legacy" if "algo=" in config else "cudnn-graph"
        candidate["timing"] = dict.fromkeys(["time_us", "low_us", "high_us", "samples"], place)
        candidate["plan"] = candidate["plan"] | {"workspace_bytes": len(configs) - place, "notes": "INJECTED"}
        candidates.append(candidate)
    search = GPU_ENTRY["searched"][0] | {"versions": {"cudnn": cudnn}}
    return GPU_ENTRY | {
        "problem": problem,
        "name": "INJECTED",
        "environment": GPU_ENTRY["environment"] | {"gpu": gpu},
        "searched": [search, search | {"name": "cudnn-graph"}],
        "candidates": candidates,
    }


def consumer_output(user):
    compiler, *flags = (BIN.parent / "cudnn-command.txt").read_text().splitlines()
    (user.folder / "main.cpp").write_text(CONSUMER)
    strict = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
    subprocess.run([compiler, *strict, "main.cpp", *flags], cwd=user.folder, check=True)
    return subprocess.run([user.folder / "a.out", GPU], capture_output=True, text=True, check=True).stdout.splitlines()


def test_a_consumer_finds_the_best_single_calls_for_its_gpu_and_cudnn(user):
    cudnn = re.search(r"^cuDNN +(\S+)", user.run("doctor", status=3).stdout, re.MULTILINE)[1]
    plain = ["chunk=4 algo=fft math=fma", "algo=winograd math=tensor_op", "engine=34 knobs=2:3,14:-1", "engine=0"]
    entries = [
        entry_of(PLAIN, cudnn, *plain),
        entry_of(PLAIN, cudnn, "algo=gemm math=default", gpu="A100"),
        entry_of(f"{PLAIN}_wgrad", cudnn, "algo=fft_tiling math=fma", "engine=1}; INJECTED", "matmul engine=2"),
        entry_of(f"{PLAIN}_bias+relu", cudnn, "unfused algo=gemm math=fma", "unfused engine=1", "engine=7"),
        entry_of("n2c8d4h9w7_k16t3r3s1_stride1x2x1_g2_fp32_nchw_dgrad", cudnn, "algo=fft_tiling math=fma"),
        entry_of("n1c64h56w56_k32r3s3_pad1_padend1x2", "9.1.0", "engine=9"),
        entry_of("n9c1h1w1_k1r1s1", "9.1.INJECTED", "engine=9"),
    ]
    write_cache(user, entries)
    notes = user.run("cache", "export", "-o", "choices.hpp").stderr
    assert "4 legacy and 4 graph choices, from 6 entries" in notes
    assert "3 candidates that cuDNN cannot run alone" in notes
    assert "2 candidates of a form" in notes
    assert b"INJECTED" not in user.files()["choices.hpp"]
    assert consumer_output(user) == [
        "algo 6 math 1 workspace 2 engine 34 2:3 14:-1;",
        "algo 6 math 3 workspace 2 matmul 2;",
        " engine 7;",
        "algo 3 math 3 workspace 0;",
        ";",
        "1 0 0",
    ]


def test_what_the_header_cannot_describe_is_left_out(user):
    others = ["dgrad_bias", "relu+residual", "leakyrelu0.1", "pre:relu", "yof64", "const"]
    relaid = entry_of(PLAIN, "9.19.0", "relaid engine=34")
    relaid["searched"][1]["name"] = relaid["candidates"][0]["provider"] = "cudnn-relaid"
    write_cache(user, [relaid, *(entry_of(f"{PLAIN}_{steps}", "9.19.0", "engine=34") for steps in others)])
    run = user.run("cache", "export", "--format", "header")
    assert "0 legacy and 0 graph choices, from 0 entries" in run.stderr
    assert "6 entries with steps, slices, a constant filter or 8 bits" in run.stderr
    assert "1 candidate that cuDNN cannot run alone" in run.stderr
    assert "enum class Activation { none, relu, relu6, silu, gelu };" in run.stdout


def test_limits_choose_among_the_candidates_and_apply_to_no_other_format(user):
    write_cache(user, [entry_of(PLAIN, "9.19.0", "engine=34", "engine=35")])
    assert "{false, 34, " in user.run("cache", "export", "--format", "header").stdout
    assert "{false, 35, " in user.run("cache", "export", "--format", "header", "--max-workspace", "0").stdout
    assert "only to --format header" in user.error("cache", "export", "--deterministic", status=2)


def test_a_cache_without_cudnn_gives_a_header_that_finds_nothing(tuned):
    assert "2 entries with no cuDNN candidate" in tuned.run("cache", "export", "-o", "choices.hpp").stderr
    assert consumer_output(tuned) == [";"] * 5 + ["0 0 0"]
