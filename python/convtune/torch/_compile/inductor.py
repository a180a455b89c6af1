"""Where the pass sits in Inductor: after autograd, the decompositions and any freezing, and before its compile cache.

That cache is therefore keyed by the rewritten graph, which holds every decision. So it follows our own cache by itself.
"""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch._functorch import config as autograd_config
from torch._inductor import compile_fx, config, lowering
from torch._inductor.constant_folding import constant_fold
from torch._inductor.freezing_utils import enter_freezing, has_frozen_params
from torch._inductor.fx_passes.post_grad import view_to_reshape

from convtune.torch._compile import choice, explanation, layouts, linears, operators, rewrite, shortcuts, sites
from convtune.torch._compile.joint import JointPass
from convtune.torch._compile.options import Options

# Inductor would do this by itself, but only after deciding whether to write into the operator's output in place.
lowering.make_fallback(operators.run, warn=False)


def compile_graph(
    module: fx.GraphModule, inputs: Sequence[Any], options: Options, patches: dict[str, Any], name: str | None
) -> Any:
    if options.force and all(tensor.is_cpu for tensor in inputs if isinstance(tensor, torch.Tensor)):
        patches = {"cpp.weight_prepack": False} | patches  # freezing would hand the convolutions to oneDNN first
    earlier = patches.get("joint_custom_post_pass", config.joint_custom_post_pass)
    patches = patches | {"joint_custom_post_pass": JointPass(earlier)}
    # Autograd's cache lies before the pass, and a hit would skip it. The tag is for those who force that cache on.
    with autograd_config.patch(enable_autograd_cache=False, enable_remote_autograd_cache=False), _tagged("convtune"):
        inner = functools.partial(_compile_aten, options)
        named = {"compile_region_name": name} if name else {}
        return compile_fx.compile_fx(module, inputs, inner_compile=inner, config_patches=patches, **named)


def _tagged(text: str) -> Any:
    return torch.compiler.config.patch(cache_key_tag=torch.compiler.config.cache_key_tag + text)


def _compile_aten(options: Options, module: fx.GraphModule, inputs: Sequence[Any], **how: Any) -> Any:
    def may_take(tensor: torch.Tensor) -> bool:
        return not choice.device_objection(tensor.get_device(), options)

    is_recast = shortcuts.join(module.graph, may_take) | linears.lift(module.graph, may_take)
    found, refused = sites.find(module)
    taken, rows = choice.choose(module.graph, found, options)
    rows = explanation.record(rows + refused)
    if options.verbose and rows:
        print(f"convtune runs {len(taken)} of this graph's {len(rows)} convolutions", file=sys.stderr)
    if not (taken or is_recast):
        module.recompile()  # choosing may have derived its sizes anew
        return compile_fx.compile_fx_inner(module, inputs, **how)

    calls = rewrite.apply(module.graph, taken)
    linears.restore(module.graph)
    view_to_reshape(module)
    with torch.no_grad():
        compile_fx.fake_tensor_prop(module, inputs, True)
        layouts.keep_copies(module.graph)
        if has_frozen_params(module):
            with enter_freezing():
                constant_fold(module)
    for node, wide_channels in calls.items():
        layouts.ask_for_channels_last(node, wide_channels)
    module.recompile()
    compiled = compile_fx.compile_fx_inner(module, inputs, **how)
    compiled.current_callable = operators.watched(compiled.current_callable)
    return compiled
