// What the detours are made of.
#pragma once

#include <algorithm>

#include "core/error.hpp"
#include "kernels/kernel.hpp"
#include "providers/detour.hpp"

namespace convtune {

/// A plan that runs others.
class CompoundPlan : public Plan {
 public:
  using Steps = std::function<void(const Operands&, cudaStream_t)>;

  CompoundPlan(PlanInfo info, Steps steps, Steps preparing = {})
      : Plan(std::move(info)), steps_(std::move(steps)), preparing_(std::move(preparing)) {}

  void launch(const Operands& operands, cudaStream_t stream) const override { steps_(operands, stream); }

  void prepare_filter(const Operands& operands, cudaStream_t stream) const override {
    if (preparing_) preparing_(operands, stream);
  }

 private:
  Steps steps_;
  Steps preparing_;
};

/// A detour with kernels of its own. Unless it says otherwise, it has one route, whose word is its name.
class KernelDetour : public Detour {
 public:
  KernelDetour(const char* name, Compiler& compiler) : name_(name), compiler_(compiler) {}

  std::string_view name() const final { return name_; }

  std::vector<Route> routes_for(const Problem& problem) const override {
    return applies_to(problem) ? std::vector<Route>{route_for(problem)} : std::vector<Route>{};
  }

  Problem inner(const Problem& problem, std::string_view word) const final {
    if (std::ranges::count(routes_for(problem), word, &Route::word) == 0)
      throw Unsupported("bad configuration: '" + std::string(word) + "' does not suit this problem");
    return rewritten(problem, word);
  }

  void prepare(const Trip& trip, Need need) final {
    for (const auto& source : sources(trip)) compiler_.start(source, need);
  }

 protected:
  virtual bool applies_to(const Problem& problem) const = 0;
  virtual Route route_for(const Problem& /*problem*/) const { return {name_}; }
  /// Throws Unsupported.
  virtual Problem rewritten(Problem problem, std::string_view word) const = 0;
  virtual std::vector<std::string> sources(const Trip& trip) const = 0;

  Compiler& compiler() { return compiler_; }

 private:
  const char* name_;
  Compiler& compiler_;
};

/// Whether a forward pass along the axis is a data gradient of the flipped filter, and the other way round.
inline bool is_reversible(const Axis& axis) {
  return axis.stride == 1 && std::max(axis.pad, axis.pad_end) < axis.reach();
}

/// From the output back to the input.
inline Axis reversed(const Axis& axis) {
  return {axis.output(), axis.taps, axis.reach() - 1 - axis.pad, axis.reach() - 1 - axis.pad_end, 1, axis.dilation};
}

inline Problem with_images_swapped(Problem problem, Pass pass) {
  std::swap(problem.c, problem.k);
  std::swap(problem.slices.x, problem.slices.y);
  problem.pass = pass;
  return problem;
}

/// What a plan says of itself, once kernels of ours run around it. Their room goes after its own.
inline PlanInfo with_steps_around(const Plan& inner) {
  PlanInfo info = inner.info();
  info.alignment_bytes = std::max(info.alignment_bytes, 16);
  return info;
}

}  // namespace convtune
