// cuDNN's configurations as numbers, for programs that call cuDNN themselves. All of it is pure.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "core/problem.hpp"

namespace convtune {

/// The values of cuDNN's enums: the algorithm's is that of the problem's pass.
struct LegacySetting {
  int algorithm = 0;
  int math_type = 0;

  bool operator==(const LegacySetting&) const = default;
};

struct GraphSetting {
  bool matmul = false;
  std::int64_t engine = 0;
  std::vector<std::pair<std::int64_t, std::int64_t>> knobs;  ///< type and value

  bool operator==(const GraphSetting&) const = default;
};

/// Whether the configuration opens with `chunk=N` or `unfused`, so that running it takes more than one call to cuDNN.
bool takes_several_calls(std::string_view config);

/// Nothing unless the whole text is `algo=NAME math=NAME`, with known names.
std::optional<LegacySetting> parse_legacy_setting(std::string_view config, Pass pass);

/// Nothing unless the whole text is `[matmul ]engine=N[ knobs=T:V,...]`.
std::optional<GraphSetting> parse_graph_setting(std::string_view config);

/// `9.19.0` as cudnnGetVersion gives it: 91900.
std::optional<std::int64_t> cudnn_version_number(std::string_view text);

}  // namespace convtune
