#pragma once

#include <span>
#include <string_view>

namespace convtune {

/// A text file compiled into the binary by cmake/Embed.cmake. Both views end in a NUL that they do not count.
struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
};

}  // namespace convtune
