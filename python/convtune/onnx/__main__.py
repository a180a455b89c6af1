"""Writes the convolutions of an ONNX model as a problem CSV, which convtune takes as an input."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from convtune.onnx.model import ModelReader, Options, parse_model
from convtune.onnx.problems import InputError, to_csv
from convtune.onnx.tensors import Shape

EXAMPLES = """Examples:
  python -m convtune.onnx model.onnx --batch 32 --dtype fp16 --layout nhwc --fuse -o layers.csv
  python -m convtune.onnx model.onnx --dim height=512 --dim width=512 | convtune tune -"""
MOST_SIZE = 2**30


def size(text: str) -> int:
    if not (text.isdecimal() and len(text) < 20 and 1 <= int(text) <= MOST_SIZE):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to {MOST_SIZE}")
    return int(text)


def named_size(text: str) -> tuple[str, int]:
    name, _, value = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"'{text}' should read like height=224")
    return name, size(value)


def named_shape(text: str) -> tuple[str, Shape]:
    name, _, sizes = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"'{text}' should read like input=1x3x224x224")
    return name, tuple(None if part == "?" else size(part) for part in re.split("[x,]", sizes))


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m convtune.onnx",
        description=__doc__,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", help="the model, or - for standard input; external weights are not needed")
    add("-o", "--output", metavar="FILE", type=Path, help="the CSV to write (default: standard output)")
    add("--batch", metavar="N", type=size, help="the batch (default: the model's, or 1 if that is symbolic)")
    add("--dim", metavar="NAME=N", type=named_size, action="append", default=[], help="fix a symbolic size")
    add("--shape", metavar="TENSOR=SIZES", type=named_shape, action="append", default=[], help="fix a tensor's shape")
    add("--skip-unknown", action="store_true", help="leave out convolutions whose sizes stay unknown")
    add("--dtype", choices=["fp16", "bf16", "tf32", "fp32", "fp64", "fp8", "int8"], help="in place of the model's type")
    add("--layout", choices=["nhwc", "nchw"], help="in place of ONNX's nchw")
    add("--fuse", action="store_true", help="fold a following bias, batch norm, Add and activation into the epilogue")
    return parser


def write_output(path: Path, data: bytes) -> None:
    """An older file is replaced whole or not at all."""
    if path.exists() and not path.is_file():  # a pipe or a device
        path.write_bytes(data)
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def convert(arguments: argparse.Namespace, source: str) -> None:
    output = arguments.output
    try:
        data = sys.stdin.buffer.read() if arguments.model == "-" else Path(arguments.model).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}") from error
    if output and arguments.model != "-" and output.exists() and output.samefile(arguments.model):
        raise InputError("--output would overwrite the model: name another file")
    options = Options(
        arguments.batch,
        dict(arguments.dim),
        dict(arguments.shape),
        arguments.dtype,
        arguments.layout,
        arguments.fuse,
        arguments.skip_unknown,
    )
    try:
        reader = ModelReader(parse_model(data), options)
        layers = reader.read()
        text = to_csv(layers).encode()
    except (LookupError, ValueError, TypeError, AttributeError, OverflowError) as error:
        # onnx.checker would say this first, but it also refuses models that every runtime takes.
        raise InputError(f"is malformed ({error!r}): onnx.checker.check_model may say where") from error
    for note in reader.notes:
        print(f"note: {source}: {note}", file=sys.stderr)
    if output:
        write_output(output, text)
        print(f"wrote {len(layers)} problem{'s' * (len(layers) != 1)} to {output}", file=sys.stderr)
    else:
        with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as stream:
            stream.write(text)


def main(words: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_args(words)
    source = "standard input" if arguments.model == "-" else arguments.model
    try:
        convert(arguments, source)
    except InputError as error:
        print(f"convtune.onnx: {source}: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(
            f"convtune.onnx: {arguments.output or 'standard output'}: cannot write: {error.strerror}", file=sys.stderr
        )
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
