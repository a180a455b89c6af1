// Running a problem by way of another that a provider is better at: in parts, with its steps apart, as a forward pass,
// or in the other layout. Whatever that takes is part of the plan, so it is timed and verified with it.
#pragma once

#include "core/device.hpp"
#include "core/provider.hpp"
#include "kernels/compiler.hpp"

namespace convtune {

/// The provider's own plan, with the configuration at hand, for the problem given.
using PlanMaker = std::function<std::unique_ptr<Plan>(const Problem&)>;

/// One way to take a detour. A configuration takes it by starting with its word: the detour's name, and `=VALUE` if it
/// has a value.
struct Route {
  std::string word;
  bool is_last_resort = false;  ///< only for a provider that has taken the problem by no earlier route
  /// Seldom faster than an earlier route. Beside one it gets a quick search, which goes on only while it leads.
  bool is_long_shot = false;
};

/// A problem on its way through a detour.
struct Trip {
  Problem problem;
  Problem inner;  ///< what the provider is asked for instead
  bool any_size =
      false;  ///< whether the provider's configuration is one of ours for any size, as the detour's must then be
};

class Detour {
 public:
  virtual ~Detour() = default;

  virtual std::string_view name() const = 0;

  /// The device sources of its kernels, whose code is its version.
  virtual std::vector<std::string> files() const { return {}; }

  /// Those that a search should try, in order. None where the detour is of no use.
  virtual std::vector<Route> routes_for(const Problem& problem) const = 0;

  /// Throws Unsupported if the word does not suit the problem.
  virtual Problem inner(const Problem& problem, std::string_view word) const = 0;

  /// Starts compiling the detour's own kernels.
  virtual void prepare(const Trip& /*trip*/, Need /*need*/) {}

  virtual std::unique_ptr<Plan> plan(const Trip& trip, const PlanMaker& make_plan) = 0;

  /// Operands for a provider's own trials on the inner problem, from those of the outer.
  virtual Operands lend(const Trip& /*trip*/, TrialMemory& memory, std::int64_t workspace_bytes) const {
    return memory.lend(workspace_bytes);
  }
};

/// `provider` under its own name, with the detour's candidates after its own.
std::unique_ptr<Provider> with_detour(std::unique_ptr<Provider> provider, std::unique_ptr<Detour> detour);

/// A provider called `name` that has the detour's candidates alone, with no roles, so that they are judged apart.
/// `provider` is also searched by itself, so it takes no last resort.
std::unique_ptr<Provider> only_by_detour(std::string name, std::unique_ptr<Provider> provider,
                                         std::unique_ptr<Detour> detour);

/// `chunk=N`: a batch whose tensors reach `too_many_elements` runs N images at a time.
std::unique_ptr<Detour> make_chunk_detour(std::int64_t too_many_elements = std::int64_t{1} << 31);

/// How far a provider is to be trusted with the steps that it fuses.
enum class Fusion {
  doubted,  ///< it may be faster without them, so every route is timed
  trusted,  ///< but for the statistics, a step is taken from it only if it declines the problem
};

/// `unfused`: the plain convolution on packed tensors, with each step as a kernel of ours. `unfused=input` takes from
/// the provider only the prologue and the input's slice, `unfused=statistics` only those, and
/// `unfused=input+statistics` both.
std::unique_ptr<Detour> make_unfused_detour(const Device& device, Compiler& compiler, Fusion fusion);

/// `flipped`: a data gradient of stride 1, as the forward pass of a flipped filter.
std::unique_ptr<Detour> make_flipped_detour(Compiler& compiler);

/// `folded`: a layer whose prologue upsamples, as a transposed one on the small image, with neighbouring taps added up.
std::unique_ptr<Detour> make_folded_detour(Compiler& compiler);

/// `relaid`: any pass with channels first, through copies with channels last.
std::unique_ptr<Detour> make_relaid_detour(Compiler& compiler, bool is_last_resort = false);

/// `reshaped=HOW`: a patch embedding as a matrix product, or a 3-D layer whose filter is flat as a 2-D one, with no
/// copy. It is for a provider that declines the problem as it is.
std::unique_ptr<Detour> make_reshaped_detour(Compiler& compiler);

/// `winograd`: a 3x3 layer in fp32 or fp64, as 36 products of transformed tensors.
std::unique_ptr<Detour> make_winograd_detour(Compiler& compiler);

}  // namespace convtune
