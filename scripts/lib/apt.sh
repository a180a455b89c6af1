# shellcheck shell=bash
# Debian packages.

# Each need is PACKAGE or PACKAGE:COMMAND. A command on PATH meets the need, wherever it came from.
missing_packages() {
  local need
  for need in "$@"; do
    if [[ $need == *:* ]]; then
      have "${need#*:}" || echo "${need%:*}"
    elif [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$need" 2>/dev/null) != installed* ]]; then
      echo "$need"
    fi
  done
}

# Older releases package a CMake, a compiler or libraries that convtune cannot use.
require_recent_release() {
  local ID="" VERSION_ID="" PRETTY_NAME="" least=0
  [[ -r $1 ]] || return 0
  eval "$(grep -E '^(ID|VERSION_ID|PRETTY_NAME)=' "$1")"
  case $ID in
    debian) least=12 ;;
    ubuntu) least=24 ;;
  esac
  if [[ $VERSION_ID =~ ^[0-9]+ ]] && ((BASH_REMATCH[0] < least)); then
    fail 3 "$PRETTY_NAME is too old: set-up needs Debian 12, Ubuntu 24.04 or newer." \
      "docs/building.md says how to build by hand"
  fi
}

ensure_packages() {
  local missing as_root=()
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  have apt-get || fail 3 "there is no apt-get to install these with: ${missing[*]}." \
    "docs/building.md says how to build by hand"
  require_recent_release /etc/os-release

  local by_hand="As root, run: apt-get update && apt-get install ${missing[*]}"
  if (($(id -u) != 0)); then
    have sudo || fail 3 "packages are missing, you are not root, and there is no sudo. $by_hand"
    as_root=(sudo)
  fi
  say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  "${as_root[@]}" true || fail 3 "packages are missing, and sudo refused. $by_hand"
  # One broken third-party source fails the update, though the packages may be there.
  "${as_root[@]}" apt-get update -qq || say "apt-get update failed; trying with the package lists as they are"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" ||
    fail 3 "apt-get could not install: ${missing[*]}"
}

# Only the report's browser tests use it, and they skip themselves without one, so nothing here may fail. Ubuntu's
# package is a snap, which a container cannot run, and which cannot read the tests' files under /tmp.
offer_browser() {
  have chromium && return 0
  if grep -qsE '^ID(_LIKE)?=.*ubuntu' "$1"; then
    say "Chromium is a snap on Ubuntu, so it is not installed. The browser tests use Google Chrome, or else are skipped"
  elif ! (ensure_packages chromium:chromium); then
    say "Going on without Chromium: the browser tests will be skipped"
  fi
}
