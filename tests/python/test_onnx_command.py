"""The command, and convtune reading what it writes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from onnx_models import model, node, single

from convtune.onnx.__main__ import main, make_parser

ROOT = Path(__file__).resolve().parents[2]
CONVTUNE = Path(os.environ.get("CONVTUNE_BIN", ROOT / "build" / "bin")).resolve() / "convtune"
RESNET50 = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"


def shapes(*arguments, text=None):
    return subprocess.run([CONVTUNE, "shapes", *arguments], input=text, capture_output=True, text=True, check=False)


def test_the_output_is_canonical_whatever_the_names():
    names = ["=a", '#b,"c"', " é\n"]
    nodes = [node("Conv", "x,w", f"y{i}", name=name, strides=[1, 2, i + 1]) for i, name in enumerate(names)]
    nodes += [node("ConvTranspose", "x,w", "z", pads=[0, 1, 2, 1, 0, 0], dilations=[3, 2, 1])]
    run = subprocess.run(
        [sys.executable, "-m", "convtune.onnx", "-", "--batch", "3", "--dtype", "bf16", "--layout", "nhwc"],
        input=model(nodes, {"x": ["n", 2, 5, 6, 7]}, w=(2, 2, 1, 2, 3)).SerializeToString(),
        env={**os.environ, "PYTHONPATH": str(ROOT / "python")},
        capture_output=True,
        check=True,
    )
    text = run.stdout.decode()
    assert "\n'=a,1,3,2,5,6,7,2,1,2,3,0,0,0,0,0,0,1,2,1,1,1,1,1,bf16,nhwc,fwd,none,none,,,,false,\n" in text
    assert shapes("-", text=text).stdout == text


def test_onnxs_own_resnet50_gives_the_built_in_suite(tmp_path):
    assert main([str(RESNET50), "--batch", "32", "--dtype=fp16", "--layout=nhwc", "-o", str(tmp_path / "out.csv")]) == 0
    ours, suite = (
        sorted(line.partition(",")[2] for line in shapes(source).stdout.splitlines())
        for source in (tmp_path / "out.csv", "resnet50")
    )
    assert len(ours) == 24
    assert ours == suite


def test_convtune_says_what_to_run_on_a_model():
    run = shapes(RESNET50)
    assert run.returncode == 2
    assert f"python -m convtune.onnx {RESNET50}" in run.stderr


def test_external_weights_may_be_absent(tmp_path, capfd):
    path = tmp_path / "model.onnx"
    onnx.save(single("Conv", [1, 4, 8], [6, 4, 3]), path, save_as_external_data=True, location="w", size_threshold=0)
    (tmp_path / "w").unlink()
    assert main([str(path)]) == 0
    assert "\ny,1,1,4,1,1,8,6,1,1,3," in capfd.readouterr().out


@pytest.mark.parametrize(
    ("contents", "output", "cause"),
    [
        (b"", "old.csv", "is not an ONNX model"),
        (RESNET50.read_bytes()[:5000], "old.csv", "is cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "old.csv", "git lfs pull"),
        (model([node("Relu", "x", "y")], {"x": [1]}).SerializeToString(), "old.csv", "has no convolution"),
        (model([node("Conv", "x", "y")], {"x": [1]}).SerializeToString(), "old.csv", "is malformed"),
        (single("Conv", [1, 1, 1], [1, 1, 1]).SerializeToString(), "model", "would overwrite the model"),
        (single("Conv", [1, 1, 1], [1, 1, 1]).SerializeToString(), "absent/out.csv", "out.csv: cannot write"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_and_loses_nothing(tmp_path, capfd, contents, output, cause):
    files = {"model": contents, "old.csv": b"old"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert main([str(tmp_path / "model"), "-o", str(tmp_path / output)]) == 2
    (message,) = capfd.readouterr().err.splitlines()
    assert cause in message
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_every_flag_is_documented():
    manual = (ROOT / "docs" / "onnx.md").read_text()
    flags = set(re.findall(r"--[a-z-]+", make_parser().format_help())) - {"--help"}
    assert len(flags) == 8
    assert [flag for flag in flags if not re.search(rf"`{flag}[` ]", manual)] == []
