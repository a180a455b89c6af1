# shellcheck shell=bash
# The virtual environment .deps/venv, which keeps pip away from the user's own Python.

ensure_venv() {
  .deps/venv/bin/python -m pip --version &>/dev/null && return 0
  local python=python3
  if ! python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    ensure_packages python3-venv
    python=/usr/bin/python3
  fi
  "$python" -m venv --clear .deps/venv
}

pip_install() { .deps/venv/bin/python -m pip install --disable-pip-version-check "$@"; }

python_headers() { .deps/venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("include"))'; }

ensure_python_tools() {
  local wanted=scripts/requirements.txt installed=.deps/venv/requirements.txt
  cmp -s "$wanted" "$installed" && [[ -x .deps/venv/bin/python ]] && return 0
  say "Installing with pip into .deps/venv: $(grep -v '^#' "$wanted" | xargs)"
  ensure_venv || fail 3 "could not create the virtual environment .deps/venv"
  pip_install --quiet --requirement "$wanted" || fail 3 "pip could not install $wanted"
  cp "$wanted" "$installed"
}

# ensure_torch RELEASE gives that PyTorch, or the newest, an environment of its own: .deps/venv-torch-RELEASE. In the
# tools' one, NVIDIA's wheels would come with it, and every test that needs PyTorch would run.
ensure_torch() {
  local venv=.deps/venv-torch-$1 wanted=("torch==$1")
  [[ $1 != newest ]] || wanted=(--upgrade torch)
  mapfile -t -O "${#wanted[@]}" wanted < <(grep -E '^(nanobind|numpy|pytest)==' scripts/requirements.txt)
  [[ $1 == newest || $(cat "$venv/wanted" 2>/dev/null) != "${wanted[*]}" ]] || return 0
  say "Installing with pip into $venv (about 5 GB, with NVIDIA's wheels): ${wanted[*]}"
  .deps/venv/bin/python -m venv "$venv" &&
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-cache-dir --no-compile "${wanted[@]}" &&
    "$venv/bin/python" -c 'import torch._inductor.compile_fx' && # and so compiles only the modules that are used
    echo "${wanted[*]}" >"$venv/wanted"
}

# The release that the recorded GPU checks ran on.
# shellcheck disable=SC2034
pinned_torch=2.11.0

# pytest's logging plugin would turn on PyTorch's trace of every compilation, which is slow.
pytest_with_torch() { "$1" -m pytest -p no:logging "${@:2}"; }
