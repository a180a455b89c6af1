# shellcheck shell=bash
# Sourced first by every script. Leaves the shell in the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

say() { printf '==> %s\n' "$*" >&2; }

# fail STATUS MESSAGE. As for convtune itself, 2 is bad usage and 3 a machine that lacks something.
fail() {
  printf 'error: %s\n' "${*:2}" >&2
  exit "$1"
}

have() { command -v "$1" >/dev/null; }

# A script's help is the comment that it opens with.
show_help() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "scripts/${0##*/}"; }
