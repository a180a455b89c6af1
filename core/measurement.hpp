#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/problem.hpp"

namespace convtune {

/// `pruned` was dropped as slow, and is unverified.
enum class Status { ok, unsupported, wrong, crashed, timeout, over_limit, pruned };
constexpr auto enum_names(Status /*tag*/) {
  return std::array{"ok", "unsupported", "wrong", "crashed", "timeout", "over_limit", "pruned"};
}

enum class Stage { screen, final };
constexpr auto enum_names(Stage /*tag*/) { return std::array{"screen", "final"}; }

enum class L2Mode { cold, warm };
constexpr auto enum_names(L2Mode /*tag*/) { return std::array{"cold", "warm"}; }

/// How a plan rounds, which decides the bound that the verifier holds it to.
enum class Numerics { direct, tf32, winograd, fft };
constexpr auto enum_names(Numerics /*tag*/) { return std::array{"direct", "tf32", "winograd", "fft"}; }

/// How much of the output was compared with the reference.
enum class Coverage { full, sampled };
constexpr auto enum_names(Coverage /*tag*/) { return std::array{"full", "sampled"}; }

/// Who would choose a candidate. `heuristic` is the graph API's first suggestion.
enum class Role { get_v7, find, heuristic, cudnn_best, winner };
constexpr auto enum_names(Role /*tag*/) { return std::array{"get_v7", "find", "heuristic", "cudnn_best", "winner"}; }

/// In order of depth.
enum class Effort { quick, normal, exhaustive };
constexpr auto enum_names(Effort /*tag*/) { return std::array{"quick", "normal", "exhaustive"}; }

/// What a choice makes least. `eager` is the larger of device and host time: the pace of a program without CUDA graphs.
enum class Objective { device, eager };
constexpr auto enum_names(Objective /*tag*/) { return std::array{"device", "eager"}; }

/// The median device time of one call, and its confidence interval.
struct Timing {
  double time_us = 0;
  double low_us = 0;
  double high_us = 0;
  int samples = 0;

  bool operator==(const Timing&) const = default;
};

/// What a plan says of itself.
struct PlanInfo {
  std::int64_t workspace_bytes = 0;
  int alignment_bytes = 16;  ///< of every pointer
  Numerics numerics = Numerics::direct;
  bool deterministic = true;
  bool dependent_launch = false;    ///< whether it may start while the kernel before it is still running
  std::string notes;                ///< in words, joined by "; "
  std::int64_t prepared_bytes = 0;  ///< for what it makes of a constant filter, once
  bool any_size = false;            ///< whether the same kernels serve every height, width and depth

  bool operator==(const PlanInfo&) const = default;
};

/// The notes on a plan of cuDNN's that takes it seconds to make, and on one that runs only where it was verified.
inline constexpr std::string_view kCompiledNote = "compiled at run time";
inline constexpr std::string_view kLowerPrecisionNote = "reduces in lower precision";

/// Opens a plan's note on a fault at a size other than the problem's.
inline constexpr std::string_view kFailedElsewhereNote = "never borrowed: ";

/// All that is known of one candidate. What was never found out is left empty.
struct Measurement {
  std::string provider;
  std::string config;  ///< empty in the row that says why a provider has no candidate
  Status status = Status::unsupported;
  std::string reason;
  Stage stage = Stage::screen;
  std::optional<PlanInfo> plan;
  std::optional<Timing> timing;
  std::optional<double> host_us;     ///< CPU time to enqueue one call
  std::optional<double> claimed_us;  ///< the time that cuDNN's Find reported
  std::optional<double> error;       ///< largest |y - reference| / (|reference| + typical output), on random operands
  std::optional<Coverage> verified;
  std::set<Role> roles;
  std::string second_size;  ///< another size that it was verified at, such as `41x43`. Only then may it be borrowed
  std::optional<double> sustained_us;  ///< mean device time of a call under continuous load. No cache keeps it

  /// Infinite if the candidate was never timed.
  double time_us() const;
  /// The time that `objective` ranks by. A host time that was never measured counts as none.
  double cost_us(Objective objective) const;
  bool is_ok_finalist() const { return status == Status::ok && stage == Stage::final; }
  bool has_note(std::string_view note) const { return plan && plan->notes.find(note) != std::string::npos; }
  /// It is then to be trusted only where it was verified.
  bool failed_at_another_size() const { return has_note(kFailedElsewhereNote); }

  bool operator==(const Measurement&) const = default;
};

/// What a device was measured to reach, in one data type.
struct Ceilings {
  double tflops = 0;
  double gbps = 0;
  double launch_us = 0;

  bool operator==(const Ceilings&) const = default;
};

/// A direct algorithm's roofline time: its bytes at the memory ceiling, or one launch and its operations at the
/// arithmetic ceiling, whichever is longer. Nothing if the ceilings were not measured.
std::optional<double> limit_us(const Problem& problem, const Ceilings& ceilings);

/// Where something was measured. On the CPU device `gpu` is "cpu: " and the processor's name.
struct Environment {
  std::string gpu;
  int multiprocessors = 0;
  std::string driver;
  std::string cudnn;
  std::string convtune;

  bool operator==(const Environment&) const = default;
};

/// Component -> version: {"cudnn": "9.19.0"}, or {"nvrtc": "13.0", "hopper": "1"}.
using Versions = std::map<std::string, std::string>;

struct ProviderInfo {
  std::string name;
  bool vendor = false;  ///< whether cuDNN does the convolution
  Versions versions;    ///< all that its configurations and their times depend on

  bool operator==(const ProviderInfo&) const = default;
};

/// A detour's kernels are a component of their own, named by this and the detour's name. Only a search that took the
/// detour depends on it.
inline constexpr std::string_view kDetourComponent = "detour ";

/// Whether what was measured with `tuned` holds for `now`: they differ at most in detours that one does not list.
bool is_current(const ProviderInfo& tuned, const ProviderInfo& now);

/// cuDNN on copies of the operands in the other layout.
inline constexpr std::string_view kRelaidCudnn = "cudnn-relaid";

/// Whether the provider is cuDNN by itself, whose fastest candidate is `cudnn_best`.
inline bool is_yardstick(const ProviderInfo& provider) { return provider.vendor && provider.name != kRelaidCudnn; }

/// One layer and every candidate tried on it.
struct LayerResult {
  Layer layer;
  Environment environment;
  L2Mode l2 = L2Mode::cold;
  Ceilings ceilings;
  std::vector<Measurement> candidates;
  Objective objective = Objective::device;  ///< by which `winner` and `cudnn_best` were given

  bool operator==(const LayerResult&) const = default;
};

using CandidateFilter = std::function<bool(const Measurement&)>;

/// Of the verified candidates, of one provider or of all; infinite if there is none.
double best_time_us(std::span<const Measurement> all, std::string_view provider = {});
double best_among_us(std::span<const Measurement> all, const CandidateFilter& is_included);

/// Whether the candidate is verified and has a time that can be divided by.
bool is_timed_ok(const Measurement& candidate);

/// The candidate that has `role`, whatever its status, or null.
const Measurement* find_role(const std::vector<Measurement>& candidates, Role role);

/// However wide the intervals, one that takes longer than this times the fastest is not tied with it.
inline constexpr double kWidestTie = 1.02;

/// Whether the candidate is as fast as `rival`, as far as one run can tell. Both must be timed.
bool keeps_up_with(const Measurement& candidate, const Measurement& rival, Objective objective);

/// The fastest verified finalist that is eligible, or null. For `winner`, all whose intervals overlap the fastest's are
/// as fast, and so is the role's holder within 3%; for another role, only those with the very same time. A fixed order
/// decides among them: the holder of `role`, determinism, less workspace, and the names. So asking again after `award`
/// gives the same one.
const Measurement* fastest_finalist(const std::vector<Measurement>& candidates, Role role,
                                    const CandidateFilter& is_eligible, Objective objective = Objective::device);

/// Gives `role` to that candidate alone.
void award(std::vector<Measurement>& candidates, Role role, const CandidateFilter& is_eligible,
           Objective objective = Objective::device);

/// The reason of what the time budget left unmeasured.
inline constexpr std::string_view kOutOfTime = "not reached within --time-budget";
bool ran_out_of_time(const std::vector<Measurement>& candidates);

/// convtune's own version.
std::string_view version();

}  // namespace convtune
