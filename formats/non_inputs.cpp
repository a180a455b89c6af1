#include "formats/non_inputs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace convtune {
namespace {

/// In protobuf's encoding: ir_version, and then the tag of one of ModelProto's next fields.
bool opens_as_onnx(std::string_view start) {
  constexpr std::string_view kNextTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  return start.size() > 2 && start[0] == '\x08' && start[1] > 0 && kNextTags.find(start[2]) != std::string_view::npos;
}

std::string path_for_shell(std::string_view path) {
  if (path == "-") return "FILE";
  if (path.find_first_of(" \t\"'\\$`&|;<>()*?[#~") == std::string_view::npos) return std::string(path);
  return shell_quoted(path);
}

}  // namespace

bool opens_as_cache(std::string_view start) {
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  return start.starts_with('{') && start.substr(0, start.find('\n')).find("\"convtune-cache") != std::string_view::npos;
}

std::optional<std::string> explain_non_input(std::string_view start, std::string_view path) {
  const std::string file = path_for_shell(path);
  if (opens_as_onnx(start)) {
    return fmt::format(
        "is an ONNX model: run `python -m convtune.onnx {} -o layers.csv` and give layers.csv (`pip install .` in "
        "convtune's source installs that module)",
        file);
  }
  if (opens_as_cache(start)) {
    return "is a selection cache, not a list of problems: name it with --cache, or see it with `convtune cache list`";
  }
  for (const auto& [magic, program] : {std::pair{"\xfd\x37zXZ", "xz"}, {"\x28\xb5\x2f\xfd", "zstd"}}) {
    if (start.starts_with(magic))
      return fmt::format("is compressed: run `{} -dc {} | convtune shapes -`", program, file);
  }
  if (start.starts_with("PK\3\4") && start.substr(0, 512).find("data.pkl") != std::string_view::npos) {
    return "is a PyTorch checkpoint, which holds no input sizes: run the model under `convtune capture`";
  }
  return std::nullopt;
}

}  // namespace convtune
