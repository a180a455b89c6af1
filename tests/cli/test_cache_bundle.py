import copy

from caches import GPU_ENTRY, write_cache
from programs import CACHE


def test_a_bundle_holds_the_whole_cache(tuned):
    run = tuned.run("cache", "export", "-o", "model.bundle")
    assert "2 entries and 0 kernels" in run.stderr
    assert (tuned.folder / "model.bundle").read_bytes().startswith(b"convtune-bundle 1\n")
    assert (tuned.folder / CACHE).read_bytes() in (tuned.folder / "model.bundle").read_bytes()
    assert "only to --format bundle" in tuned.error("cache", "export", "--capability", 90, status=2)


def test_kernels_are_compiled_for_a_gpu_that_is_not_here(user):
    entry = copy.deepcopy(GPU_ENTRY)
    entry["environment"]["gpu"] = "Unheard-of"
    write_cache(user, [entry])
    assert "--capability 89" in user.error("cache", "export", "-o", "x.bundle", status=2)
    assert "does not compile" in user.run("cache", "export", "-o", "x.bundle", "--capability", 999, status=3).stderr
    assert not (user.folder / "x.bundle").exists()
    assert "stale candidates in 1 entry" in user.run("cache", "export", "-o", "x.bundle", "--capability", 89).stderr
    assert b"-arch=sm_89" in (user.folder / "x.bundle").read_bytes()
