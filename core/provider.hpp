#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/measurement.hpp"

struct CUstream_st;

namespace convtune {

/// One call's memory: the GPU's, or the host's on the CPU device. The pass writes one of `x`, `w` and `y` and only
/// reads the others. In a gradient pass, `y` and the written tensor are gradients. core/tensors.hpp finds each by its
/// role, and says which of them a problem has, with their shapes and types.
struct Operands {
  void* x = nullptr;
  void* w = nullptr;
  void* y = nullptr;
  void* workspace = nullptr;
  void* bias = nullptr;
  void* residual = nullptr;
  void* scale = nullptr;
  void* input_scale = nullptr;
  void* input_shift = nullptr;
  void* statistics = nullptr;
  void* prepared = nullptr;  ///< what Plan::prepare_filter wrote, if the plan has `prepared_bytes`
  void* tensor_scale = nullptr;
  void* residual_scale = nullptr;
  void* output_scale = nullptr;
  /// Asks for the last pixels first. It changes no bit of a result, and any plan may ignore it.
  bool backwards = false;
};

/// One configuration, ready to run one problem. It must not outlive its provider.
class Plan {
 public:
  explicit Plan(PlanInfo info) : info_(std::move(info)) {}
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  virtual ~Plan() = default;

  const PlanInfo& info() const { return info_; }

  /// Enqueues the whole convolution, and keeps nothing derived from the operands' values. The CPU device has no stream
  /// and works before returning. Throws Unsupported if a library turns the call down, else DeviceFault.
  virtual void launch(const Operands& operands, CUstream_st* stream) const = 0;

  /// Enqueues the writing of `operands.prepared` from `operands.w`, and touches nothing else. A plan with
  /// `prepared_bytes` needs this before its first launch, and whenever the filter has changed.
  virtual void prepare_filter(const Operands& /*operands*/, CUstream_st* /*stream*/) const {}

 private:
  PlanInfo info_;
};

/// A configuration worth measuring. Proposing one again adds to what is known of it.
struct Proposal {
  std::string config;
  std::set<Role> roles;
  std::optional<double> claimed_us;
  bool is_fit_to_guess = true;  ///< whether libconvtune may run it where nothing has verified it
  std::string why_unknown;      ///< with no `config`: why the choice of those roles was not found out
};

/// What a library's configuration is known for before it is built.
struct Caveats {
  bool compiles = false;  ///< whether the library compiles it at run time
  std::string doubt;      ///< why it should run only on a problem that it was verified on; empty if there is no reason
};

/// Filled operands and a workspace, lent to a provider that runs trials of its own.
class TrialMemory {
 public:
  virtual ~TrialMemory() = default;
  virtual Operands lend(std::int64_t workspace_bytes) = 0;
};

/// What a provider is told between rounds of the search.
struct Feedback {
  int round = 0;                      ///< how often it has been asked before, on this problem
  std::vector<Measurement> measured;  ///< its own candidates so far
};

/// A source of candidates: a library's API, or a family of kernels.
class Provider {
 public:
  virtual ~Provider() = default;

  virtual ProviderInfo info() const = 0;

  /// The same, but a version is left empty if learning it would load a library: cuBLAS takes a tenth of a second.
  virtual ProviderInfo outline() const { return info(); }

  /// Best estimate first. Throws Unsupported, saying why, if there is none.
  virtual std::vector<Proposal> propose(const Problem& problem, Effort effort) = 0;

  /// More, in the light of measurements. The search asks until none come, so a provider keeps its own budget.
  virtual std::vector<Proposal> refine(const Problem& /*problem*/, Effort /*effort*/, const Feedback& /*feedback*/,
                                       TrialMemory& /*memory*/) {
    return {};
  }

  /// The configuration's time on `other`, which has another batch or size, over its time on `problem`, if the
  /// provider can estimate that.
  virtual std::optional<double> scaling(const Problem& /*problem*/, const Problem& /*other*/,
                                        const std::string& /*config*/) const {
    return std::nullopt;
  }

  /// May throw as `plan` does.
  virtual Caveats caveats(const Problem& /*problem*/, const std::string& /*config*/) { return {}; }

  /// Starts compiling in the background for a problem that will come soon. May throw as `propose` does.
  virtual void anticipate(const Problem& /*problem*/, Effort /*effort*/) {}

  /// Starts the slow part of `plan` for a batch, in parallel. A configuration's failure is reported by `plan`.
  virtual void prepare(const Problem& /*problem*/, std::span<const std::string> /*configs*/) {}

  /// Throws Unsupported, saying why.
  virtual std::unique_ptr<Plan> plan(const Problem& problem, const std::string& config) = 0;
};

}  // namespace convtune
