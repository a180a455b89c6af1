import shutil

import pytest

pytest.register_assert_rewrite("programs")

from programs import CPU, MODEL, User  # noqa: E402


@pytest.fixture(scope="session")
def kernel_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


@pytest.fixture
def user(tmp_path, kernel_cache):
    return User(tmp_path, kernel_cache)


@pytest.fixture(scope="session")
def first_tune(tmp_path_factory, kernel_cache):
    """The folder and the output of one run, which many tests share."""
    folder = tmp_path_factory.mktemp("tuned")
    (folder / "model.csv").write_text(MODEL)
    return folder, User(folder, kernel_cache).run("tune", "model.csv", *CPU, "--csv", "results.csv")


@pytest.fixture
def tuned(user, first_tune):
    """A user whose folder holds model.csv, and the cache and results.csv from tuning it."""
    shutil.copytree(first_tune[0], user.folder, dirs_exist_ok=True)
    return user
