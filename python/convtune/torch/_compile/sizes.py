"""Dynamic sizes, which a graph often reads from a tensor that fusing would do away with."""

from torch import SymInt, fx
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from convtune.torch._compile.nodes import aten, tensor_of


def derive_from_inputs(graph: fx.Graph) -> None:
    """Computes each size of an intermediate tensor from the inputs' sizes instead, where those decide it."""
    inputs = graph.find_nodes(op="placeholder")
    tracer = fx.proxy.GraphAppendingTracer(graph)
    symbols = {x.meta["val"].node.expr: fx.Proxy(x, tracer) for x in inputs if isinstance(x.meta.get("val"), SymInt)}
    for node in graph.find_nodes(op="call_function", target=aten.sym_size.int):
        size = node.meta.get("val")
        if node.args[0] in inputs or tensor_of(node.args[0]) is None or not isinstance(size, SymInt):
            continue
        if not size.node.expr.free_symbols or not size.node.expr.free_symbols <= symbols.keys():
            continue
        with graph.inserting_before(node):
            derived = sympy_interp(PythonReferenceAnalysis, symbols, size.node.expr).node
        derived.meta.setdefault("val", size)
        node.replace_all_uses_with(derived)
        graph.erase_node(node)
