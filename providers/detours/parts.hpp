// What the detours are made of.
#pragma once

#include "core/error.hpp"
#include "kernels/kernel.hpp"
#include "providers/detour.hpp"

namespace convtune {

/// A plan that runs others.
class CompoundPlan : public Plan {
 public:
  using Steps = std::function<void(const Operands&, cudaStream_t)>;

  CompoundPlan(PlanInfo info, Steps steps) : Plan(std::move(info)), steps_(std::move(steps)) {}

  void launch(const Operands& operands, cudaStream_t stream) const override { steps_(operands, stream); }

 private:
  Steps steps_;
};

/// A detour with no value, and with kernels of its own.
class KernelDetour : public Detour {
 public:
  KernelDetour(const char* name, Compiler& compiler) : name_(name), compiler_(compiler) {}

  std::string_view name() const final { return name_; }

  std::optional<std::string> word_for(const Problem& problem) const final {
    return applies_to(problem) ? std::optional<std::string>(name_) : std::nullopt;
  }

  Problem inner(const Problem& problem, std::string_view word) const final {
    if (word_for(problem) != word)
      throw Unsupported("bad configuration: '" + std::string(word) + "' does not suit this problem");
    return rewritten(problem);
  }

  void prepare(const Problem& problem, Need need) final {
    for (const auto& source : sources(problem)) compiler_.start(source, need);
  }

 protected:
  virtual bool applies_to(const Problem& problem) const = 0;
  /// Throws Unsupported.
  virtual Problem rewritten(Problem problem) const = 0;
  virtual std::vector<std::string> sources(const Problem& problem) const = 0;

  std::string cubin(const Problem& problem, std::size_t which = 0) {
    return compiler_.compile(sources(problem).at(which));
  }

 private:
  const char* name_;
  Compiler& compiler_;
};

/// Makes room for `bytes` after the plan's own workspace, and returns where that starts.
inline std::int64_t extend_workspace(PlanInfo& info, std::int64_t bytes) {
  const std::int64_t start = round_up(info.workspace_bytes, kWorkspacePartBytes);
  info.workspace_bytes = start + bytes;
  info.alignment_bytes = std::max(info.alignment_bytes, 16);
  return start;
}

}  // namespace convtune
