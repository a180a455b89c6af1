"""Which plan, if any, runs a call of an operator."""

import contextlib
import json
import os
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import torch

from convtune._errors import InputError, NoPlanError
from convtune._library import Limits, Plan, Record
from convtune._problem import problem
from convtune._verdict import objection
from convtune.torch._tuning import open_cache

DTYPES = {torch.float16: "fp16", torch.bfloat16: "bf16", torch.float32: "fp32", torch.float64: "fp64"}
Pass = Literal["fwd", "dgrad", "wgrad"]


class Geometry(NamedTuple):
    """The last arguments of every operator."""

    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int
    channels_last: bool
    settings: str  # from `settings_text`. Empty leaves every call to PyTorch


class Call(NamedTuple):
    """With a geometry, all that a problem's text says."""

    pass_: Pass
    x_shape: tuple[int, ...]
    w_shape: tuple[int, ...]
    dtype: torch.dtype
    device: int  # -1 for the CPU
    epilogue: str = "none"


def per_axis(values: int | Sequence[int], rank: int) -> Sequence[int]:
    if isinstance(values, int):
        return [values] * rank
    return [values[0]] * rank if len(values) == 1 else values


def settings_text(cache: str, limits: Limits, force: bool) -> str:
    """A text, so that a compiled, exported or pickled model carries it."""
    return json.dumps({"cache": cache, "limits": limits, "force": force})


def epilogue_text(has_bias: bool, has_residual: bool, activation: str) -> str:
    steps = ["bias"] * has_bias + ["residual"] * has_residual + [activation] * (activation != "none")
    return "+".join(steps) or "none"


def wants_determinism() -> bool:
    return bool(torch._C._get_deterministic_algorithms() or torch._C._get_cudnn_deterministic())  # asked at each call


def allows_tf32(dtype: torch.dtype, device: int) -> bool:
    if dtype != torch.float32 or device < 0 or torch.backends.cudnn.conv.fp32_precision != "tf32":
        return False
    return os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"  # NVIDIA's libraries obey it, so our kernels must too


def problem_text(call: Call, geometry: Geometry) -> str:
    return problem(
        call.x_shape,
        call.w_shape,
        stride=geometry.stride,
        padding=geometry.padding,
        dilation=geometry.dilation,
        groups=geometry.groups,
        dtype="tf32" if allows_tf32(call.dtype, call.device) else DTYPES[call.dtype],
        layout="nhwc" if geometry.channels_last else "nchw",
        pass_=call.pass_,
        epilogue=call.epilogue,
    )


class Chooser:
    """One cache on one device, under one model's settings."""

    def __init__(self, settings: str, device: int, *, empty: bool = False) -> None:
        fields = json.loads(settings)
        self.cache = open_cache(None if empty else fields["cache"], device)
        self.force: bool = fields["force"]
        self.choices: dict[tuple[str, bool], Plan | str] = {}
        self.plans: dict[object, Plan | None] = {}  # the same, by a key that is quicker to make than a text
        self._limits: Limits = fields["limits"]

    def inherit(self, earlier: "Chooser", renewed: Collection[str]) -> None:
        """Keeps what other models on this cache rely on: a capture cannot make their plans again."""
        self.choices |= {
            key: plan for key, plan in earlier.choices.items() if isinstance(plan, Plan) and key[0] not in renewed
        }

    def limits(self) -> Limits:
        return {**self._limits, "deterministic": wants_determinism()}

    def lookup(self, text: str) -> Record:
        return self.cache.lookup(text, **self.limits())

    def choose(self, text: str) -> Plan | str:
        """The plan, or why PyTorch is to run the problem."""
        key = text, wants_determinism()
        if key not in self.choices:
            self.choices[key] = self._choice(text)
        return self.choices[key]

    def _choice(self, text: str) -> Plan | str:
        try:
            record = self.lookup(text)
            # A plan costs time and is kept for good, so it is made only if it may win: tuned, or borrowed.
            # A borrowed plan's record has its rivals' times at the same batch and size as its own, so they compare.
            if not self.force and record.time_us == 0:
                with contextlib.suppress(NoPlanError):
                    borrowed = self.cache.plan(text, **self.limits() | {"no_heuristic": True})
                    return self._objection(text, borrowed.record) or borrowed
            return self._objection(text, record) or self.cache.plan(text, **self.limits())
        except (InputError, NoPlanError) as error:
            return str(error)

    def _objection(self, text: str, record: Record) -> str | None:
        if self.force:
            return None
        return objection(
            record,
            on_cpu=self.cache.device == "cpu",
            saves_a_pass=any(step in text for step in ("bias", "residual", "relu", "silu", "gelu")),
            benchmark=torch.backends.cudnn.benchmark,
            eager=self._limits.get("objective") == "eager",
        )


CHOOSERS: dict[tuple[str, int], Chooser] = {}


def _key_of(call: Call, geometry: Geometry) -> object:
    stride, padding, dilation, groups, channels_last, _ = geometry
    state = allows_tf32(call.dtype, call.device), wants_determinism()
    return call, *stride, None, *padding, None, *dilation, groups, channels_last, state


def plan_for(call: Call, geometry: Geometry) -> Plan | None:
    settings = geometry.settings
    if not settings or (call.device >= 0 and not torch.backends.cudnn.enabled):
        return None
    chooser = CHOOSERS.get((settings, call.device))
    key = _key_of(call, geometry)
    if chooser is not None and key in chooser.plans:
        return chooser.plans[key]
    if call.dtype not in DTYPES:
        return None
    text = problem_text(call, geometry)
    if call.device >= 0 and torch.cuda.is_current_stream_capturing():
        # Planning allocates and loads kernels, which would end the capture.
        choice = chooser and chooser.choices.get((text, wants_determinism()))
        return choice if isinstance(choice, Plan) else None
    if chooser is None:
        chooser = CHOOSERS[settings, call.device] = Chooser(settings, call.device)
    choice = chooser.choose(text)
    plan = chooser.plans[key] = None if isinstance(choice, str) else choice
    return plan


def is_untuned_size(call: Call, geometry: Geometry) -> bool:
    """Whether the call had no plan, and its size has none in any other type, layout or state either."""
    chooser = CHOOSERS.get((geometry.settings, call.device))
    if chooser is None or chooser.plans.get(_key_of(call, geometry), ...) is not None:  # as in a capture
        return False
    shapes = problem_text(call, geometry).split("_")[:2]
    return not any(isinstance(x, Plan) and x.problem.split("_")[:2] == shapes for x in list(chooser.choices.values()))
