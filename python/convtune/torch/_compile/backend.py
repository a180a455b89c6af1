"""What torch.compile calls. Inductor is imported only then, since that takes seconds."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import fx

from convtune.torch._compile import explanation


class Backend:
    """`torch.compile(model, backend="convtune", options={...})`. The manual is docs/python.md."""

    __name__ = "convtune"

    def __call__(
        self,
        module: fx.GraphModule,
        inputs: Sequence[Any],
        *,
        mode: str | None = None,
        options: Mapping[str, Any] | None = None,
        name: str | None = None,
    ) -> Any:
        from convtune.torch._compile import inductor
        from convtune.torch._compile.options import parse

        return inductor.compile_graph(module, inputs, *parse(mode, options or {}), name)

    def reset(self) -> None:
        """For torch.compiler.reset."""
        explanation.clear()
        if torch.cuda.is_initialized():
            from torch._inductor.cudagraph_trees import reset_cudagraph_trees

            reset_cudagraph_trees()


backend = Backend()
