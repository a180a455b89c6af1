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
