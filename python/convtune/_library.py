"""libconvtune: caches, and the plans that they give."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, get_args

from convtune import _arrays
from convtune._command import DEFAULT_CACHE, Objective, StrPath
from convtune._errors import InputError
from convtune._loader import load_native

if TYPE_CHECKING:
    from convtune import _native

# In the order of their numbers in convtune.h.
Entry = Literal["missing", "fresh", "partly_stale", "stale", "over_limit", "none_valid"]
Source = Literal["tuned", "nearest", "heuristic"]

OUTPUT_TYPES = {"_out:fp16": "float16", "_out:bf16": "bfloat16", "_out:fp32": "float32"}


class Limits(TypedDict, total=False):
    max_workspace_bytes: int | None
    deterministic: bool
    objective: Objective
    no_compiling: bool
    tuned_only: bool
    no_heuristic: bool
    warm: bool


def options_of(limits: Limits) -> tuple[int, int]:
    """The flags and the workspace limit of convtune_options."""
    if unknown := limits.keys() - Limits.__annotations__.keys():
        raise TypeError(f"unknown argument {min(unknown)!r}: use {', '.join(Limits.__annotations__)}")
    objective, workspace = limits.get("objective", "device"), limits.get("max_workspace_bytes")
    if objective not in get_args(Objective):
        raise InputError(f"objective is {objective!r}: use 'device' or 'eager'")
    if workspace is not None and not (isinstance(workspace, int) and 0 <= workspace < 2**63):
        raise InputError(f"max_workspace_bytes is {workspace!r}: give a whole number of bytes, or None")
    chosen = [limits.get("deterministic"), limits.get("no_compiling"), limits.get("tuned_only")]
    chosen += [objective == "eager", limits.get("warm"), limits.get("no_heuristic")]
    return sum(1 << bit for bit, flag in enumerate(chosen) if flag), -1 if workspace is None else workspace


@dataclass(frozen=True)
class Record:
    """What was measured. Times are of fresh, verified candidates, and 0 where there is none."""

    entry: Entry  # of the very problem that was asked for
    is_cudnn: bool  # whether cuDNN does the choice's convolution
    batch: int  # that the times were taken at
    time_us: float
    host_us: float
    cudnn_time_us: float  # cuDNN's best within the limits
    cudnn_host_us: float
    heuristic_time_us: float  # cuDNN's first suggestion
    size: tuple[int, int, int] = (0, 0, 0)  # the d, h and w that the times were taken at


def _record(fields: tuple[Any, ...]) -> Record:
    return Record(get_args(Entry)[fields[0]], *fields[1:])


def _exported(arrays: dict[str, Any]) -> dict[str, object]:
    return {name: None if array is None else _arrays.exported(name, array) for name, array in arrays.items()}


class Plan:
    """One way to run one problem, from `Cache.plan`. Any number of threads may run it at once."""

    def __init__(self, native: "_native.Plan", problem: str, device: int | Literal["cpu"]) -> None:
        self._native = native
        self.problem = problem
        self.device = device
        self.record = _record(native.record())
        self.workspace_bytes, self.aligned_workspace_bytes, self.alignment_bytes, source = native.info()[:4]
        self.is_deterministic, self.passed_over_stale, self.provider, self.config, self.notes = native.info()[4:]
        self.source: Source = get_args(Source)[source]
        self.prepared_bytes = native.prepared_bytes()
        self._statistics_shape = native.statistics_shape()
        self._output_type_name = next((name for part, name in OUTPUT_TYPES.items() if part in problem), "")

    def __repr__(self) -> str:
        return f"<convtune.Plan {self.problem}: {self.provider} {self.config} ({self.source})>"

    def run(
        self,
        x: Any = None,
        w: Any = None,
        *,
        y: Any = None,
        bias: Any = None,
        residual: Any = None,
        scale: Any = None,
        input_scale: Any = None,
        input_shift: Any = None,
        tensor_scale: Any = None,
        residual_scale: Any = None,
        output_scale: Any = None,
        prepared: Any = None,
        output: Any = None,
        statistics: Any = None,
        workspace: Any = None,
        stream: int | None = None,
    ) -> Any:
        """Enqueues the convolution, and returns its output, or the output and the statistics if the problem has those.

        `y` is the gradient that `dgrad` and `wgrad` read. A constant filter needs both `w` and what `prepare` returned.
        Shapes are (n, c, *sizes) and (k, c / groups, *taps) in both layouts, which differ in their strides. An output
        or workspace that is left out is allocated by the inputs' library, for use on its current stream.
        """
        inputs = {"x": x, "w": w, "y": y, "bias": bias, "residual": residual, "scale": scale}
        inputs |= {"input_scale": input_scale, "input_shift": input_shift, "prepared": prepared}
        inputs |= {"tensor_scale": tensor_scale, "residual_scale": residual_scale, "output_scale": output_scale}
        arrays = _exported(inputs)
        like = y if x is None else x
        if like is None:
            raise InputError("x and y are both missing: give x and w, y and w for dgrad, or y and x for wgrad")
        if output is None:
            if self._native.writes_a_slice():
                raise InputError("output is missing, and the problem writes a slice: give it, as in wide[:, 16:48]")
            shape = self._native.output_shape(len(like.shape))
            kind = {"type_name": self._output_type_name, "channels_last": "_nhwc" in self.problem}
            output = self._allocate("output", like, shape, stream, **kind)
        if statistics is None and self._statistics_shape:
            sum_type = "float64" if "_fp64" in self.problem else "float32"
            statistics = self._allocate("statistics", like, self._statistics_shape, stream, type_name=sum_type)
        if workspace is None and self.workspace_bytes > 0:
            workspace = self._allocate("workspace", like, [self.workspace_bytes], stream, type_name="uint8")
        arrays |= _exported({"output": output, "statistics": statistics, "workspace": workspace})
        self._native.run(stream=self._stream(like, stream), **arrays)
        _arrays.mark_written(output)
        if statistics is None:
            return output
        _arrays.mark_written(statistics)
        return output, statistics

    def prepare(self, w: Any, *, prepared: Any = None, workspace: Any = None, stream: int | None = None) -> Any:
        """Enqueues the preparing of a constant filter, and returns the `prepared_bytes` that this plan's runs need.

        Call it again whenever `w` has changed or moved. What is left out is allocated as `run` does it.
        """
        arrays = _exported({"w": w})
        if w is None:
            raise InputError("w is missing")
        if prepared is None:
            prepared = self._allocate("prepared", w, [self.prepared_bytes], stream, type_name="uint8")
        # Only an under-aligned filter needs one, so a caller with a stream may leave it out.
        if workspace is None and stream is None and self.device != "cpu" and self.prepared_bytes > 0:
            workspace = self._allocate("workspace", w, [self.workspace_bytes], stream, type_name="uint8")
        arrays |= _exported({"prepared": prepared, "workspace": workspace})
        self._native.prepare(stream=self._stream(w, stream), **arrays)
        return prepared

    def _allocate(self, name: str, like: Any, shape: list[int], stream: int | None, **kind: Any) -> Any:
        if self.device != "cpu" and stream is not None:
            raise InputError(f"{name} is missing: with a stream, give it too, or make the stream the current one")
        return _arrays.empty(name, like, shape, **kind)

    def _stream(self, like: Any, stream: int | None) -> int:
        if stream is not None:
            return stream
        return 0 if self.device == "cpu" else _arrays.current_stream(like, self.device)


class Cache:
    """A cache or a bundle, read once, for one GPU or for "cpu". With None for a path, it is empty."""

    def __init__(self, path: StrPath | None = DEFAULT_CACHE, device: int | Literal["cpu"] = 0) -> None:
        if device != "cpu" and not (isinstance(device, int) and 0 <= device < 2**31):
            raise InputError(f"device is {device!r}: give a GPU's number, or 'cpu'")
        name = b"" if path is None else os.fsencode(path)
        if path is not None and (not name or b"\0" in name):
            raise InputError(f"{path!r} is no file's name: for an empty cache, give None")
        load_native()
        from convtune import _native

        self.device = device
        self._native = _native.Cache(name, -1 if device == "cpu" else device)
        self._plans: dict[tuple[str, int, int], Plan] = {}

    def lookup(self, problem: str, **limits: Unpack[Limits]) -> Record:
        """What the problem's own entry holds. A miss is no error."""
        return _record(self._native.lookup(problem, *options_of(limits)))

    def plan(self, problem: str, **limits: Unpack[Limits]) -> Plan:
        """The tuned plan, another batch's or size's, or cuDNN's suggestion. It may compile, and never searches."""
        from convtune import _native

        key = (_native.canonical(problem), *options_of(limits))
        if key not in self._plans:
            self._plans[key] = Plan(_native.Plan(self._native, *key), key[0], self.device)
        return self._plans[key]
