#include "providers/cudnn/legacy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/cudnn_names.hpp"
#include "core/error.hpp"
#include "kernels/blas.hpp"
#include "providers/cudnn/errata.hpp"
#include "providers/cudnn/legacy_calls.hpp"
#include "providers/cudnn/operation.hpp"

namespace convtune {
namespace {

static_assert(CUDNN_FMA_MATH == 3 && kMathNames.size() == 4);

// By effort: the longest that one run of each algorithm may take in all, for Find to be asked.
constexpr std::array kMostFindS{0.5, 5.0, std::numeric_limits<double>::infinity()};

/// FFT tiling launches kernels for each group and each tile of 32x32 inputs, at about 10 us a tile. A filter that
/// nearly fills a tile leaves it few outputs, and one run can then take ten seconds.
bool has_countless_fft_tiles(const Problem& problem) {
  constexpr std::int64_t side = 32;
  const bool may_pass_for_nchw = problem.layout == Layout::nchw || std::max(problem.c, problem.k) == 1;
  if (!may_pass_for_nchw || problem.dtype == DataType::bf16) return false;  // it refuses those at once
  if (problem.is_3d() || std::max(problem.h.reach(), problem.w.reach()) > side || problem.h.size == 1) return false;
  const auto tiles = [](const Axis& axis) { return ceil_div(axis.output(), side + 1 - axis.reach()); };
  return problem.h.stride * problem.w.stride == 1 && problem.groups * tiles(problem.h) * tiles(problem.w) > 50'000;
}

struct LegacyConfig {
  Pass pass;
  int algorithm;
  cudnnMathType_t math;

  std::string_view name() const { return legacy_algorithm_names(pass)[static_cast<std::size_t>(algorithm)]; }
  std::string text() const { return fmt::format("algo={} math={}", name(), kMathNames.at(math)); }
};

std::vector<LegacyConfig> all_legacy_configs(Pass pass) {
  std::vector<LegacyConfig> configs;
  for (const auto math :
       {CUDNN_TENSOR_OP_MATH, CUDNN_DEFAULT_MATH, CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION, CUDNN_FMA_MATH}) {
    for (int i = 0; i < std::ssize(legacy_algorithm_names(pass)); ++i) configs.push_back({pass, i, math});
  }
  return configs;
}

LegacyConfig parse_legacy_config(Pass pass, const std::string& text) {
  const auto configs = all_legacy_configs(pass);
  for (const auto& config : configs) {
    if (config.text() == text) return config;
  }
  throw Unsupported(fmt::format("bad configuration: expected one like '{}'", configs.at(1).text()));
}

void require_allowed(const Problem& problem, const LegacyConfig& config) {
  if (problem.dtype == DataType::fp32 && config.math != CUDNN_FMA_MATH)
    throw Unsupported("this math type may round to TF32, and fp32 is strict");
  if (problem.dtype == DataType::tf32 && config.math == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION)
    throw Unsupported("this math type may convert to fp16, which has less range than tf32");
  if (problem.epilogue.bias && problem.epilogue.activation == Activation::none &&
      config.name() != "implicit_precomp_gemm")
    throw Unsupported("with no activation, the fused call takes only implicit_precomp_gemm");
}

bool adds_with_atomics(const LegacyConfig& config) { return config.name() == "algo_0" || config.name() == "algo_3"; }

PlanInfo describe_legacy(DataType type, const LegacyConfig& config) {
  PlanInfo info{.deterministic = !adds_with_atomics(config), .any_size = true};
  if (type == DataType::tf32 && config.math != CUDNN_FMA_MATH) info.numerics = Numerics::tf32;
  if (config.name().starts_with("fft")) info.numerics = Numerics::fft;
  if (config.name().starts_with("winograd")) info.numerics = Numerics::winograd;
  return info;
}

class LegacyPlan : public Plan {
 public:
  LegacyPlan(CudnnHandle& handle, PlanInfo info, int algorithm, LegacyCalls calls)
      : Plan(std::move(info)), handle_(handle), algorithm_(algorithm), calls_(std::move(calls)) {}

  void launch(const Operands& operands, cudaStream_t stream) const override {
    calls_.run(handle_.on(stream), algorithm_, operands, info().workspace_bytes);
  }

 private:
  CudnnHandle& handle_;
  int algorithm_;
  LegacyCalls calls_;
};

/// The math type that a careful user would ask cuDNN's choosers for.
cudnnMathType_t requested_math(DataType type) { return type == DataType::fp32 ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH; }

/// A choice carries the math type to run it with, which must not undo a request for strict fp32.
std::vector<Proposal> proposed_by(Role role, const Problem& problem, const std::optional<LegacyChoice>& choice) {
  if (!choice) return {};
  const LegacyConfig config{problem.pass, choice->algorithm,
                            problem.dtype == DataType::fp32 ? CUDNN_FMA_MATH : choice->math};
  return {{config.text(), {role}, role == Role::find ? std::optional(choice->time_us) : std::nullopt}};
}

/// The legacy API runs the graph API's engines, and does not say which. So it shares the doubt about any that cuDNN
/// suggests.
std::string doubt_about_suggestions(const Problem& problem, cudnnHandle_t handle) {
  const Operation operation(problem, GraphForm::convolution, handle);
  const CudnnPlatform platform = current_platform();
  const std::vector<Erratum> banned = users_errata();
  for (const EngineConfig& config : operation.suggest(CUDNN_HEUR_MODE_A)) {
    if (!operation.accepts(config)) continue;
    const EngineTraits traits = operation.traits(config.engine.index);
    if (traits.find_objection(problem.dtype)) continue;
    const std::string doubt = find_erratum(banned, problem, config, platform) != nullptr
                                  ? fmt::format("CUDNN_ERRATA_JSON_FILE blocks engine {}", config.engine.index)
                                  : doubt_about(problem, config, traits, platform);
    if (!doubt.empty()) return doubt + ", and the legacy API may run it";
  }
  return "";
}

/// Get_v7 and Find choose for the convolution alone, so the fused call has no roles.
class LegacyProvider : public Provider {
 public:
  ProviderInfo info() const override { return with_cublas_version(outline()); }
  ProviderInfo outline() const override { return cudnn_provider_outline("cudnn-legacy"); }

  std::vector<Proposal> propose(const Problem& problem, Effort effort) override {
    const LegacyCalls calls(problem, requested_math(problem.dtype));
    std::vector<Proposal> proposals;
    if (problem.epilogue == Epilogue{}) proposals = proposed_by(Role::get_v7, problem, calls.get_v7(handle_.get()));
    for (const auto& config : all_legacy_configs(problem.pass)) {
      // Another math type, or a very slow algorithm, each waits for the next effort.
      const int waits = (config.math != requested_math(problem.dtype) ? 1 : 0) +
                        (config.name() == "fft_tiling" && has_countless_fft_tiles(problem) ? 1 : 0);
      if (waits <= static_cast<int>(effort)) proposals.push_back({.config = config.text()});
    }
    for (Proposal& proposal : proposals) proposal.is_fit_to_guess = !has_rarer_steps(problem);
    return proposals;
  }

  /// Find runs only now that every algorithm has: its first call would otherwise count the loading of their kernels.
  std::vector<Proposal> refine(const Problem& problem, Effort effort, const Feedback& feedback,
                               TrialMemory& memory) override {
    if (feedback.round > 0 || problem.epilogue != Epilogue{}) return {};
    if (effort == Effort::quick && has_countless_fft_tiles(problem)) {
      return {
          {.roles = {Role::find},
           .why_unknown = "Find runs fft_tiling, which may take seconds on this layer. A higher --effort runs both"}};
    }
    std::int64_t workspace_bytes = 0;
    std::map<std::string, double> algorithms_us;
    for (const auto& candidate : feedback.measured) {
      if (!candidate.plan || !candidate.timing) continue;
      workspace_bytes = std::max(workspace_bytes, candidate.plan->workspace_bytes);
      algorithms_us.emplace(parse_legacy_config(problem.pass, candidate.config).name(), candidate.time_us());
    }
    double all_s = 0;
    for (const auto& [name, time_us] : algorithms_us) all_s += time_us / 1e6;
    if (all_s > kMostFindS.at(static_cast<std::size_t>(effort))) {
      return {{.roles = {Role::find},
               .why_unknown = fmt::format("cuDNN's algorithms take {:.1f} s together, and Find runs each "
                                          "several times. A higher --effort waits for it",
                                          all_s)}};
    }
    const Operands operands = memory.lend(workspace_bytes);
    const LegacyCalls calls(problem, requested_math(problem.dtype));
    return proposed_by(Role::find, problem, calls.find(handle_.get(), operands, workspace_bytes));
  }

  Caveats caveats(const Problem& problem, const std::string& text) override {
    const LegacyConfig config = parse_legacy_config(problem.pass, text);
    if (adds_with_atomics(config) && element_bytes(problem.dtype) == 2) return {.doubt = "it adds in 16 bits"};
    if (config.name() == "implicit_gemm") return {};  // one plain kernel, whatever the heuristics say
    const Problem plain = without_steps(problem);
    if (!last_doubt_ || last_doubt_->first != plain)
      last_doubt_ = {plain, doubt_about_suggestions(plain, handle_.get())};
    return {.doubt = last_doubt_->second};
  }

  std::unique_ptr<Plan> plan(const Problem& problem, const std::string& text) override {
    const LegacyConfig config = parse_legacy_config(problem.pass, text);
    require_allowed(problem, config);
    LegacyCalls calls(problem, config.math);
    PlanInfo info = describe_legacy(problem.dtype, config);
    info.workspace_bytes = calls.workspace_bytes(handle_.get(), config.algorithm);
    return std::make_unique<LegacyPlan>(handle_, std::move(info), config.algorithm, std::move(calls));
  }

 private:
  CudnnHandle handle_;
  std::optional<std::pair<Problem, std::string>> last_doubt_;  ///< each algorithm is asked about in turn
};

}  // namespace

std::unique_ptr<Provider> make_cudnn_legacy_provider() { return std::make_unique<LegacyProvider>(); }

}  // namespace convtune
