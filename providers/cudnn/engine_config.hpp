// A choice among the graph API's engines, as plain data.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/measurement.hpp"

namespace convtune {

/// The operation that cuDNN is given. A pointwise layer can also be a matmul, and one in fp8 `fast`: a convolution
/// whose sums stay in the tensor cores' short accumulators.
enum class GraphForm { convolution, matmul, fast };
constexpr auto enum_names(GraphForm /*tag*/) { return std::array{"convolution", "matmul", "fast"}; }

/// An engine's index holds only for one form, cuDNN version and GPU model.
struct EngineId {
  GraphForm form = GraphForm::convolution;
  std::int64_t index = 0;

  auto operator<=>(const EngineId&) const = default;
};

struct EngineConfig {
  EngineId engine;
  std::map<int, std::int64_t> knobs;  ///< by cudnnBackendKnobType_t

  auto operator<=>(const EngineConfig&) const = default;
};

/// `engine=34 knobs=2:3,14:4`, or with another form, `matmul engine=0`.
std::string to_text(const EngineConfig& config);

/// Throws Unsupported.
EngineConfig parse_engine_config(std::string_view text);

struct KnobRange {
  int type = 0;
  std::int64_t least = 0;
  std::int64_t most = 0;
  std::int64_t step = 1;

  std::int64_t count() const { return (most - least) / step + 1; }
};

/// What an engine says of itself.
struct EngineTraits {
  std::vector<int> numerical_notes;
  std::vector<int> behaviour_notes;
  std::vector<KnobRange> knobs;

  bool is_compiled_at_run_time() const;
  bool uses_tensor_cores() const;
  bool reduces_in_lower_precision() const;
  /// Why the engine may not be used for this type, or nothing.
  std::optional<std::string> find_objection(DataType type) const;
  /// With the notes in words. The workspace is left at 0.
  PlanInfo describe(DataType type) const;
};

}  // namespace convtune
