import subprocess

import pytest
from fake_machine import ROOT, FakeMachine, lay_toolkit, lay_wheels, write

PIP_INSTALL = "python -m pip install"


@pytest.fixture
def bare(tmp_path):
    return FakeMachine(tmp_path)


@pytest.fixture
def machine(bare):
    lay_toolkit(bare.system)
    return bare


def test_nothing_is_installed_when_nothing_is_missing(machine):
    run = machine.run("setup")
    assert run.returncode == 0
    assert "Using CUDA 13.0, cuDNN 9.19 from the system" in run.stderr
    assert machine.calls("apt-get") == machine.calls(PIP_INSTALL) == machine.roots() == []


def test_only_the_missing_packages_are_named_and_installed(machine):
    machine.lack_package("libfmt-dev")
    (machine.bin / "ninja").unlink()
    run = machine.run("setup")
    assert "Installing with apt-get: ninja-build libfmt-dev\n" in run.stderr
    update, install = machine.calls("apt-get")
    assert update.startswith("apt-get update")
    assert install.endswith("--no-install-recommends ninja-build libfmt-dev")


def test_a_user_installs_through_sudo(machine):
    machine.lack_package("libfmt-dev")
    machine.fake("id", "echo 1000")
    machine.fake("sudo")
    assert machine.run("setup").returncode == 0
    assert "apt-get install" in machine.calls("sudo")[-1]
    assert machine.calls("apt-get") == []


@pytest.mark.parametrize("sudo", [None, "exit 1"])
def test_a_user_who_cannot_install_is_told_what_to_ask_for(machine, sudo):
    machine.lack_package("libfmt-dev")
    machine.fake("id", "echo 1000")
    if sudo:
        machine.fake("sudo", sudo)
    run = machine.run("setup")
    assert run.returncode == 3
    assert "As root, run: apt-get update && apt-get install libfmt-dev" in run.stderr


@pytest.mark.parametrize(
    ("release", "status"),
    [("debian 11", 3), ("debian 12", 0), ("debian ", 0), ("ubuntu 22.04", 3), ("ubuntu 24.04", 0), ("other 1", 0)],
)
def test_an_old_release_is_refused(tmp_path, release, status):
    name, version = release.split(" ")
    (tmp_path / "os-release").write_text(f'PRETTY_NAME="{release}"\nID={name}\nVERSION_ID="{version}"\n')
    script = 'source scripts/lib/common.sh; source scripts/lib/apt.sh; require_recent_release "$0"'
    run = subprocess.run(["bash", "-c", script, tmp_path / "os-release"], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == status
    assert (f"{release} is too old" in run.stderr) == (status != 0)


@pytest.mark.parametrize(
    ("release", "apt_get", "installs", "warns"),
    [("ID=debian", "", 1, False), ("ID=debian", "exit 100", 1, True), ("ID=ubuntu", "", 0, True)],
)
def test_a_browser_is_installed_where_it_can_be_and_never_required(bare, release, apt_get, installs, warns):
    bare.fake("apt-get", apt_get)
    write(bare.folder / "os-release", release)
    script = f'source scripts/lib/common.sh; source scripts/lib/apt.sh; offer_browser "{bare.folder}/os-release"'
    bare.fake(bare.project / "scripts/offer", f'cd "{bare.project}"; {script}')
    run = bare.run("offer")
    assert run.returncode == 0
    assert sum(call.endswith(" chromium") for call in bare.calls("apt-get install")) == installs
    assert ("skipped" in run.stderr) == warns


def test_installed_wheels_are_used_before_any_download(bare):
    lay_wheels(bare.site_packages, 13)
    assert bare.run("setup").returncode == 0
    assert bare.roots() == [bare.site_packages / "nvidia/cu13", bare.site_packages / "nvidia/cudnn"]
    assert bare.calls(PIP_INSTALL) == []


def test_wheels_are_downloaded_once_where_the_system_is_too_old(bare):
    lay_toolkit(bare.system, cuda=12040)
    bare.serve_wheels(13)
    assert "CUDA 12.4 is too old" in bare.run("setup").stderr
    assert bare.run("setup").returncode == 0
    (download,) = bare.calls(PIP_INSTALL)
    assert "nvidia-cudnn-cu13" in download
    assert bare.project / ".deps/wheels/nvidia/cudnn" in bare.roots()


def test_an_older_driver_gets_cuda_12(machine):
    machine.have_driver("12.8")
    machine.serve_wheels(12)
    run = machine.run("setup")
    assert "the driver runs only CUDA 12" in run.stderr
    assert "Using CUDA 12.9" in run.stderr
    assert "nvidia-cudnn-cu12" in machine.calls(PIP_INSTALL)[0]


@pytest.mark.parametrize("system", [13000, 12080])
def test_a_volta_card_gets_the_last_cuda_and_cudnn_that_know_it(bare, system):
    lay_toolkit(bare.system, cuda=system)
    bare.have_driver("13.0", cards="9.0 7.0")
    bare.serve_wheels(12, cudnn_minor=10)
    run = bare.run("setup")
    assert "compute capability 7.0 needs CUDA 12 and cuDNN 9.10 or older" in run.stderr
    assert "Using CUDA 12.9, cuDNN 9.10" in run.stderr
    assert "nvidia-cudnn-cu12==9.10" in bare.calls(PIP_INSTALL)[0]


@pytest.mark.parametrize(("cards", "needed"), [("10.3", "12.9"), ("12.1", "12.9"), ("11.0 12.1", "13.0")])
def test_a_card_that_is_newer_than_the_systems_cuda_gets_a_newer_one(bare, cards, needed):
    lay_toolkit(bare.system, cuda=12080)
    bare.have_driver("13.0", cards)
    bare.serve_wheels(13)
    run = bare.run("setup")
    assert f"needs CUDA {needed} or newer" in run.stderr
    assert "Using CUDA 13.0" in run.stderr


@pytest.mark.parametrize("cards", ["7.5", "6.1 9.0", "'[N/A]'"])
def test_other_cards_keep_the_systems_cuda(machine, cards):
    machine.have_driver("13.0", cards)
    assert "Using CUDA 13.0, cuDNN 9.19 from the system" in machine.run("setup").stderr


@pytest.mark.parametrize("command", ["micromamba", "mamba", "conda"])
def test_conda_forge_is_the_last_resort_and_is_kept(bare, command):
    bare.serve_conda(command)
    assert [bare.run("setup").returncode for _ in range(2)] == [0, 0]
    assert len(bare.calls(PIP_INSTALL)) == len(bare.calls(command)) == 1
    assert bare.roots() == [bare.project / ".deps/conda"]


def test_every_reason_is_given_when_no_source_works(bare):
    run = bare.run("setup")
    assert run.returncode == 3
    assert "cuda_runtime_api.h is missing" in run.stderr
    assert "none of micromamba, mamba and conda is on PATH" in run.stderr


def test_a_forced_source_is_the_only_one_tried(machine):
    machine.serve_conda("micromamba")
    assert machine.run("setup", CONVTUNE_NVIDIA_SOURCE="wheels").returncode == 3
    assert machine.calls("micromamba") == []
    assert machine.run("setup", CONVTUNE_NVIDIA_SOURCE="conda").returncode == 0
    assert machine.roots() == [machine.project / ".deps/conda"]
    assert machine.run("setup", CONVTUNE_NVIDIA_SOURCE="pip").returncode == 2


@pytest.mark.parametrize(("doctor", "job"), [(0, "resnet50"), (3, "lenet --device cpu")])
def test_run_tunes_what_the_machine_can_and_says_where_results_are(machine, doctor, job):
    machine.fake(machine.project / "build/bin/convtune", f"[[ $1 != doctor ]] || exit {doctor}")
    write(machine.project / "results/core.csv")
    run = machine.run("run")
    assert run.returncode == 0
    _, tune, report, *recorded = machine.calls("convtune")
    assert tune == f"convtune tune {job} --cache out/convtune-cache.jsonl --csv out/results.csv"
    assert report.startswith("convtune report out/results.csv --html out/report.html --svg out/roofline.svg")
    assert run.stdout.endswith(f"{machine.project}/out/report.html\n")
    assert len(recorded) == (doctor == 3) == ("out/recorded-*.html (from an H100" in run.stdout)
    for call in recorded:
        assert call.startswith("convtune report results/core.csv --html out/recorded-core.html")
        assert "--note Recorded earlier on an H100" in call
    assert ("no usable GPU" in run.stderr) == (doctor == 3)
    assert str(machine.project / "out/convtune-cache.jsonl") in run.stdout


def test_run_does_not_take_a_broken_program_for_a_missing_gpu(machine):
    machine.fake(machine.project / "build/bin/convtune", "exit 127")
    assert machine.run("run").returncode == 127
    assert machine.calls("convtune") == ["convtune doctor"]


@pytest.mark.parametrize("script", ["run", "setup", "test"])
def test_help_and_bad_usage_change_nothing(machine, script):
    assert machine.run(script, "--help").stdout.startswith(f"usage: scripts/{script}")
    assert machine.run(script, "nonsense").returncode == 2
    assert machine.calls("") == []
