#pragma once

#include <string>

#include "core/error.hpp"

namespace convtune {

/// The message of the `Error` that `action` throws, or "(no error)".
template <class Error = InputError, class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace convtune
