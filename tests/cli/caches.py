"""Cache files, read and written as another program would."""

import copy
import json

from programs import CACHE, ROOT

HEADER = '{"format":"convtune-cache","version":1}\n'
# Of a GPU that is not there: its tiled kernel is stale in every build.
GPU_ENTRY = json.loads((ROOT / "tests" / "cache" / "version1.jsonl").read_text().splitlines()[1])


def read_cache(user, name=CACHE):
    header, *lines = (user.folder / name).read_text().splitlines(keepends=True)
    assert header == HEADER
    return [json.loads(line) for line in lines]


def write_cache(user, entries, name=CACHE):
    lines = [json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries]
    (user.folder / name).write_text(HEADER + "".join(lines))


def winner_in(entry):
    return next(candidate for candidate in entry["candidates"] if "winner" in candidate["roles"])


def with_only(entry, provider):
    entry = copy.deepcopy(entry)
    entry["searched"] = [search for search in entry["searched"] if search["name"] == provider]
    entry["candidates"] = [candidate for candidate in entry["candidates"] if candidate["provider"] == provider]
    return entry


def made_stale(entry, *providers):
    """As an older release would have left those providers, or all of them."""
    entry = copy.deepcopy(entry)
    for search in entry["searched"]:
        if search["name"] in providers or not providers:
            search["versions"] = dict.fromkeys(search["versions"], "0")
    return entry


def timed_as(entry, time_us):
    entry = copy.deepcopy(entry)
    for candidate in entry["candidates"]:
        candidate["timing"] = {"time_us": time_us, "low_us": time_us, "high_us": time_us, "samples": 15}
    return entry
