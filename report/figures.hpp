// The figures that every report draws from a result, and how they are written.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include "core/measurement.hpp"
#include "core/text.hpp"

namespace convtune {

/// Whether no listing leaves it out: a finalist, somebody's choice, a failure, or a provider with nothing to offer.
bool is_notable(const Measurement& candidate);

/// The holder of `role` if it is timed and ok, or null.
const Measurement* timed_role(const LayerResult& result, Role role);

/// The winner; in results that name none, the fastest finalist. Null if the layer has no valid candidate.
const Measurement* winner_of(const LayerResult& result);

/// The fastest verified finalist of cuDNN on copies in the other layout, or null.
const Measurement* relaid_cudnn_of(const LayerResult& result);

inline constexpr std::string_view kNoValidCandidate = "No valid candidate";
inline constexpr std::string_view kNoTime = "No time within --time-budget";

/// One of those two; empty if the layer has a winner.
std::string_view why_no_winner(const LayerResult& result);

/// Its plan's own notes, and then what else a reader should know of it.
std::vector<std::string> notes_of(const Measurement& candidate);

/// winner_of for the winner, and timed_role for the others.
const Measurement* choice_of(const LayerResult& result, Role role);

inline constexpr std::array kRoles{Role::get_v7, Role::find, Role::heuristic, Role::cudnn_best, Role::winner};

/// `Graph heuristic`.
std::string_view title_of(Role role);

/// What the role is, to stand in a sentence.
std::string_view description_of(Role role);

/// Whether the layer has a name other than its canonical text.
bool is_named(const Layer& layer);

/// The layer's name, or its canonical text if it has none.
std::string label_of(const Layer& layer);

inline double tflops_at(const Problem& problem, double time_us) { return problem.flops() / time_us / 1e6; }
inline double gbps_at(const Problem& problem, double time_us) { return problem.traffic_bytes() / time_us / 1e3; }

inline bool is_cpu(const Environment& environment) { return environment.gpu.starts_with("cpu"); }

struct RateUnit {
  std::string_view name;
  double per_tflops = 1;
};

/// TFLOP/s on a GPU, GFLOP/s on the CPU.
RateUnit rate_unit(const Environment& environment);

/// `12.3 us`, `1.23 ms`, `4.56 s`.
std::string format_time(double time_us);

/// As format_time and format_ratio, with the proper signs, for pages and plots: `12.3 µs`, `1.07×`.
std::string typeset_time(double time_us);
std::string typeset_ratio(double ratio);

/// `0.4%`, `25%`.
std::string format_share(double share);

/// `fp16 nhwc`, `fp8 nhwc out:bf16`.
std::string format_name(const Problem& problem);

/// What one layer's problems share in every type and layout. The scales of an 8-bit one belong to its type.
Problem without_format(Problem problem);

/// `1 layer`, `2 layers`.
std::string count_of(auto count, std::string_view noun) {
  return fmt::format("{:.0f} {}{}", static_cast<double>(count), noun, count == 1 ? "" : "s");
}

}  // namespace convtune
