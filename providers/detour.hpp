// Running a problem by way of another that a provider is better at: in parts, without its epilogue, as a forward pass,
// or in the other layout. Whatever that takes is part of the plan, so it is timed and verified with it.
#pragma once

#include "core/device.hpp"
#include "core/provider.hpp"
#include "kernels/compiler.hpp"

namespace convtune {

/// The provider's own plan, with the configuration at hand, for the problem given.
using PlanMaker = std::function<std::unique_ptr<Plan>(const Problem&)>;

/// A configuration takes a detour by starting with its word: its name, and `=VALUE` if it has a value.
class Detour {
 public:
  virtual ~Detour() = default;

  virtual std::string_view name() const = 0;

  /// The word that a search should try; nothing where the detour is of no use.
  virtual std::optional<std::string> word_for(const Problem& problem) const = 0;

  /// What the provider is asked for instead. Throws Unsupported if the word does not suit the problem.
  virtual Problem inner(const Problem& problem, std::string_view word) const = 0;

  /// Starts compiling the detour's own kernels.
  virtual void prepare(const Problem& /*problem*/, Need /*need*/) {}

  virtual std::unique_ptr<Plan> plan(const Problem& problem, const Problem& inner, const PlanMaker& make_plan) = 0;
};

/// `provider` under its own name, with the detour's candidates after its own.
std::unique_ptr<Provider> with_detour(std::unique_ptr<Provider> provider, std::unique_ptr<Detour> detour);

/// `chunk=N`: a batch whose tensors reach `too_many_elements` runs N images at a time.
std::unique_ptr<Detour> make_chunk_detour(std::int64_t too_many_elements = std::int64_t{1} << 31);

/// `unfused`: the plain convolution, and then one kernel of ours for the epilogue.
std::unique_ptr<Detour> make_unfused_detour(const Device& device, Compiler& compiler);

/// `flipped`: a data gradient of stride 1, as the forward pass of a flipped filter.
std::unique_ptr<Detour> make_flipped_detour(Compiler& compiler);

/// `relaid`: a forward pass with channels first, through copies with channels last.
std::unique_ptr<Detour> make_relaid_detour(Compiler& compiler);

/// `winograd`: a 3x3 layer in fp32 or fp64, as 36 products of transformed tensors.
std::unique_ptr<Detour> make_winograd_detour(Compiler& compiler);

}  // namespace convtune
