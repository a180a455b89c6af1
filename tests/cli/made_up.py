"""Made-up results of a GPU, with sweeps, failures and cuDNN's roles, which no run on the CPU has."""

import csv
import itertools

HOSTILE_NAMES = [
    "<script>window.hacked=1</script>",
    "</script><img src=x onerror=window.hacked=1><!--",
    "=cmd()",
    "@team a|b `c` *d* [e](f) &amp; \\|",
    '\'; $(touch hacked) "{data}"',
]
PEAK_TFLOPS = {"fp16": 760, "bf16": 780, "tf32": 380, "fp32": 51, "fp64": 60}


def layer_rows(slowdown=1.0, **fields):
    layer = {"name": "", "count": 1, "n": 8, "c": 64, "h": 28, "w": 28, "k": 64, "r": 3, "s": 3}
    layer |= {"dtype": "fp16", "layout": "nhwc", "gpu": "Made-up GPU", "cudnn": "9.0.0"} | fields
    layer |= {"peak_tflops": PEAK_TFLOPS[layer["dtype"]], "peak_gbps": 3000, "launch_us": 1}
    n, c, h, w, k, r, s = (layer[size] for size in "nchwkrs")
    work_us = 2 * n * c * k * h * w * r * s / layer["peak_tflops"] / 1e6 * (1.5 if layer["layout"] == "nchw" else 1)
    candidates = [
        ("tiled", "tile_m=64", 2 + work_us * (1.6 if c % 8 == 0 else 4), 0, []),
        ("cudnn-graph", "engine=1", 6 + work_us * 1.8, 4096, ["heuristic"]),
        ("cudnn-legacy", "algo=winograd math=fma", 12 + work_us * 1.1, 2**24, ["find"]),
        ("im2col", "unroll+cublas", 9 + work_us * 4, 2**22, []),
    ]
    for role, rivals in [("winner", candidates), ("cudnn_best", candidates[1:3])]:
        min(rivals, key=lambda candidate: candidate[2])[4].append(role)
    rows = []
    for provider, config, time_us, workspace, roles in candidates:
        row = {"provider": provider, "config": config, "status": "ok", "stage": "final", "roles": "+".join(roles)}
        for column, share in [("time_us", 1), ("time_low_us", 0.997), ("time_high_us", 1.003)]:
            row[column] = f"{time_us * share * slowdown:.3f}"
        rows.append(layer | row | {"samples": 15, "workspace_bytes": workspace, "deterministic": True, "error": 4e-4})
    wrong = {"provider": "cudnn-legacy", "config": "algo=fft math=fma", "status": "wrong", "stage": "screen"}
    return [*rows, layer | wrong | {"reason": "an output is NaN", "error": "nan"}]


def unsolved_rows(**fields):
    return layer_rows(**fields)[-1:]


def sweep_rows(**lists):
    return [
        row
        for values in itertools.product(*lists.values())
        for row in layer_rows(**dict(zip(lists, values, strict=True)))
    ]


def hostile_rows(slowdown=1.0):
    return [
        row
        for i, name in enumerate(HOSTILE_NAMES)
        for row in layer_rows(slowdown, name=name, c=8 + i, gpu=HOSTILE_NAMES[1])
    ]


def write_results(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(column for row in rows for column in row))
        writer.writeheader()
        writer.writerows(rows)
    return path
