// What a kernel's code is, apart from its comments, its spacing and the files that it does not include. A cache entry
// and a compiled kernel last for as long as that stays the same.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/embedded.hpp"

namespace convtune {

/// Without comments, and with only those spaces and line ends that may part two tokens.
std::string bare_code(std::string_view text);

class CodeDigests {
 public:
  explicit CodeDigests(std::span<const EmbeddedFile> headers);

  /// Of the headers that `source` includes, directly or not.
  std::string of_includes(std::string_view source) const;

 private:
  struct Header {
    std::string digest;
    std::vector<std::string> includes;
  };

  std::map<std::string, Header> headers_;
};

/// The device sources of kernels/.
std::span<const EmbeddedFile> kernel_sources();

/// Eight hexadecimal digits for these files of kernel_sources() and all that they include.
std::string kernel_code_version(std::span<const std::string> paths);

}  // namespace convtune
