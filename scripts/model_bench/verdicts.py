"""Whether a model meets its targets. It needs no PyTorch, so that it is tested everywhere."""

from collections.abc import Mapping

UNTUNED_OVER_TUNED = 1.12
Figures = Mapping[tuple[str, str], float]  # by the runner, and by whether it ran eagerly or in a graph


def verdicts(times_us: Figures, errors: Figures, target: float | None) -> dict[str, bool]:
    """At one size, of which only the first has a target. Without times from a graph, only the errors are judged."""
    # Rounding costs Inductor an error too. The cap keeps a model that amplifies it from excusing anything.
    allowed = min(max(2 * errors["compile", "eager"], 1e-3), 0.25)
    ours = [error for (runner, _), error in errors.items() if runner != "compile"]
    found = {f"every result is within {allowed:.1e} of fp32": all(error <= allowed for error in ours)}
    if ("compile", "graph") not in times_us:
        return found
    slowest = max(time for (runner, mode), time in times_us.items() if mode == "eager" and runner != "compile")
    ratio = slowest / times_us["compile", "eager"]
    found[f"without a graph, no slower than torch.compile ({ratio:.2f} of its time)"] = ratio <= 1
    if target is not None:
        gain = times_us["compile", "graph"] / times_us["convtune", "graph"]
        found[f"at least {target:.2f} times torch.compile in a graph ({gain:.2f})"] = gain >= target
    if ("untuned", "graph") in times_us:
        ratio = times_us["untuned", "graph"] / times_us["convtune", "graph"]
        found[f"untuned, at most {UNTUNED_OVER_TUNED} of its tuned time ({ratio:.2f})"] = ratio <= UNTUNED_OVER_TUNED
    return found
