# shellcheck shell=bash
# For a script whose arguments name its checks. Each check is a function, check_NAME.

# choose_checks "NAME..." ARGUMENT... fills `checks` with those named, or with all of them. It also answers --help.
choose_checks() {
  local all=$1 argument
  shift
  for argument in "$@"; do
    [[ $argument != -h && $argument != --help ]] || { show_help && exit; }
    [[ " $all " == *" $argument "* ]] || fail 2 "unknown check '$argument': use any of $all"
  done
  checks=("$@")
  (($# > 0)) || read -ra checks <<<"$all"
}

run_checks() {
  local check
  for check in "${checks[@]}"; do
    say "$check"
    "check_$check"
  done
  say "Passed: ${checks[*]}"
}
