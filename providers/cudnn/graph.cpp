#include "providers/cudnn/graph.hpp"

#include <fmt/format.h>

#include "core/background.hpp"
#include "core/error.hpp"
#include "core/problem_text.hpp"
#include "kernels/blas.hpp"
#include "providers/cudnn/errata.hpp"
#include "providers/cudnn/knob_climb.hpp"
#include "providers/cudnn/operation.hpp"

namespace convtune {
namespace {

// Each of cuDNN's compilations holds much memory.
constexpr int kMaxPlanningThreads = 10;
constexpr std::size_t kRememberedPlans = 128;
constexpr std::size_t kRememberedSpaces = 64;

/// How far each effort goes beyond the convolution's own heuristics.
struct Breadth {
  std::size_t omitted_samples;  ///< of each engine that no heuristic lists
  // An engine that compiles at run time takes seconds for each setting.
  std::size_t compiled_omitted_samples;
  std::size_t compiled_matmul_suggestions;
  std::size_t compiled_neighbours;
};

Breadth breadth_of(Effort effort) {
  return std::array<Breadth, 3>{{{0, 0, 0, 0}, {12, 1, 2, 0}, {64, 8, 32, 32}}}.at(static_cast<std::size_t>(effort));
}

/// How many settings to try of an engine that no heuristic lists.
std::size_t omitted_samples(const Problem& problem, GraphForm form, const EngineTraits& traits, Effort effort) {
  if (!traits.is_compiled_at_run_time()) return breadth_of(effort).omitted_samples;
  // Without tensor cores, an engine is many times too slow on 8- or 16-bit layers this wide, and not worth its
  // compilation.
  const bool is_outmatched =
      element_bytes(problem.dtype) <= 2 && problem.group_c() >= 16 && !traits.uses_tensor_cores();
  const bool is_long_shot = form == GraphForm::matmul || is_outmatched;
  return is_long_shot && effort != Effort::exhaustive ? 0 : breadth_of(effort).compiled_omitted_samples;
}

using SharedPlan = std::shared_ptr<const Descriptor>;

class GraphPlan : public Plan {
 public:
  GraphPlan(CudnnHandle& handle, const Problem& problem, PlanInfo info, SharedPlan plan)
      : Plan(std::move(info)), handle_(handle), binder_(problem), plan_(std::move(plan)) {}

  void launch(const Operands& operands, cudaStream_t stream) const override {
    check_cudnn(cudnnBackendExecute(handle_.on(stream), plan_->get(), binder_.bind(operands).get()));
  }

 private:
  CudnnHandle& handle_;
  OperandBinder binder_;
  SharedPlan plan_;
};

/// One problem in one form, with the engines that take it.
struct EngineSpace {
  Operation operation;
  std::map<std::int64_t, EngineTraits> engines;

  EngineSpace(const Problem& problem, GraphForm form, cudnnHandle_t handle) : operation(problem, form, handle) {
    for (std::int64_t index = 0; index < operation.engine_count(); ++index) {
      try {
        engines.emplace(index, operation.traits(index));
      } catch (const Unsupported&) {
        continue;
      }
    }
  }

  const EngineTraits& traits(std::int64_t index) const {
    const auto found = engines.find(index);
    if (found == engines.end()) throw Unsupported("this engine does not take the problem");
    return found->second;
  }

  bool may_use(std::int64_t index, DataType type) const {
    return engines.contains(index) && !traits(index).find_objection(type);
  }
};

/// Proposals without repeats.
class ProposalList {
 public:
  void exclude(const std::string& config) { seen_.insert(config); }
  void add(const EngineConfig& config) {
    if (seen_.insert(to_text(config)).second) proposals_.push_back({.config = to_text(config)});
  }

  /// Adds the first `count` that are new and that cuDNN accepts.
  void add_accepted(const Operation& operation, const std::vector<EngineConfig>& configs, std::size_t count) {
    const std::size_t end = size() + count;
    for (const auto& config : configs) {
      if (size() < end && !seen_.contains(to_text(config)) && operation.accepts(config)) add(config);
    }
  }

  std::size_t size() const { return proposals_.size(); }
  std::vector<Proposal> take() { return std::move(proposals_); }

 private:
  std::set<std::string> seen_;
  std::vector<Proposal> proposals_;
};

class GraphProvider : public Provider {
 public:
  explicit GraphProvider(int gpu_index) : gpu_index_(gpu_index) {}

  ProviderInfo info() const override { return with_cublas_version(outline()); }
  ProviderInfo outline() const override { return cudnn_provider_outline("cudnn-graph"); }

  /// Asking the heuristics takes long enough to keep the answer that `anticipate` got.
  std::vector<Proposal> propose(const Problem& problem, Effort effort) override {
    if (auto known = anticipated_.extract({problem, effort})) return std::move(known.mapped());
    ProposalList list;
    const bool has_suggestion = add_first_round(list, problem, GraphForm::convolution, effort);
    for (const GraphForm form : {GraphForm::fast, GraphForm::matmul}) {
      const bool suits =
          form == GraphForm::fast ? may_sum_fast(problem) : is_matmul(problem) && effort != Effort::quick;
      try {
        if (suits) add_first_round(list, problem, form, effort);
      } catch (const Unsupported&) {
        if (list.size() == 0) throw;
      }
    }
    auto proposals = list.take();
    if (proposals.empty()) throw Unsupported("no engine takes this problem");
    // A framework takes the first suggestion that builds.
    const auto first =
        std::ranges::find_if(proposals, [&](const Proposal& proposal) { return builds(problem, proposal.config); });
    if (has_suggestion && first != proposals.end()) first->roles = {Role::heuristic};
    // In cuDNN 9.19, engine 8 takes a depthwise data gradient with an epilogue into a slice, and gets it wrong.
    // Engine 0 is the suggestion where no other fuses an epilogue, and takes up to 200 times as long as two kernels.
    for (Proposal& proposal : proposals) {
      const bool is_last_resort = problem.epilogue != Epilogue{} && proposal.config == to_text(EngineConfig{});
      proposal.is_fit_to_guess = !has_rarer_steps(problem) && !is_last_resort;
    }
    return proposals;
  }

  std::vector<Proposal> refine(const Problem& problem, Effort effort, const Feedback& feedback,
                               TrialMemory& /*memory*/) override {
    const auto starts = climb_starts(feedback.measured);
    if (starts.empty()) return {};
    const std::size_t budget = climb_budget(effort, feedback.round, starts.front().time_us);
    ProposalList list;
    for (const auto& candidate : feedback.measured) list.exclude(candidate.config);
    for (const auto& start : starts) {
      const EngineSpace& space = space_of(problem, start.config.engine.form);
      const EngineTraits& traits = space.traits(start.config.engine.index);
      // Each engine leaves a part of the budget to the slower ones.
      std::size_t count = (budget - list.size()) * 2 / 3;
      if (traits.is_compiled_at_run_time()) count = std::min(count, breadth_of(effort).compiled_neighbours);
      auto neighbours = knob_neighbours(start.config, traits.knobs);
      std::erase_if(neighbours, [&](const EngineConfig& config) {
        return !has_sensible_split(config, sum_length(problem), start.config);
      });
      list.add_accepted(space.operation, neighbours, count);
    }
    return list.take();
  }

  void anticipate(const Problem& problem, Effort effort) override {
    if (anticipated_.size() >= kRememberedSpaces) anticipated_.clear();
    auto proposals = propose(problem, effort);
    for (const auto& proposal : anticipated_[{problem, effort}] = std::move(proposals))
      start_compiling(problem, proposal.config, Need::later);
  }

  void prepare(const Problem& problem, std::span<const std::string> configs) override {
    for (const auto& config : configs) start_compiling(problem, config, Need::soon);
  }

  Caveats caveats(const Problem& problem, const std::string& text) override {
    const EngineConfig config = parse_engine_config(text);
    const EngineTraits& traits = space_of(problem, config.engine.form).traits(config.engine.index);
    return {traits.is_compiled_at_run_time(), doubt_about(problem, config, traits, current_platform())};
  }

  std::unique_ptr<Plan> plan(const Problem& problem, const std::string& text) override {
    const EngineConfig config = unless_banned(problem, parse_engine_config(text));
    const EngineSpace& space = space_of(problem, config.engine.form);
    const EngineTraits& traits = space.traits(config.engine.index);
    if (const auto objection = traits.find_objection(problem.dtype)) throw Unsupported(*objection);
    SharedPlan plan = traits.is_compiled_at_run_time()
                          ? compiled_.get(to_text(problem) + text, compilation(problem, config))
                          : std::make_shared<Descriptor>(space.operation.build_plan(config));
    PlanInfo info = traits.describe(problem.dtype);
    info.any_size = !traits.is_compiled_at_run_time();
    info.alignment_bytes = kGraphAlignmentBytes;
    info.workspace_bytes = plan->read<std::int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64);
    return std::make_unique<GraphPlan>(handle_, problem, std::move(info), std::move(plan));
  }

 private:
  EngineConfig unless_banned(const Problem& problem, EngineConfig config) {
    if (!banned_) banned_ = users_errata();
    if (const Erratum* rule = find_erratum(*banned_, problem, config, current_platform()))
      throw Unsupported(fmt::format("the rule '{}' of CUDNN_ERRATA_JSON_FILE blocks it", rule->fault));
    return config;
  }

  const EngineSpace& space_of(const Problem& problem, GraphForm form) {
    if (spaces_.size() >= kRememberedSpaces && !spaces_.contains({problem, form})) spaces_.clear();
    return spaces_.try_emplace({problem, form}, problem, form, handle_.get()).first->second;
  }

  /// Takes an engine that compiles at its word, rather than wait for it.
  bool builds(const Problem& problem, const std::string& text) {
    try {
      const EngineConfig config = unless_banned(problem, parse_engine_config(text));
      return space_of(problem, config.engine.form).traits(config.engine.index).is_compiled_at_run_time() ||
             plan(problem, text);
    } catch (const Unsupported&) {
      return false;
    }
  }

  /// Returns whether a heuristic suggested anything.
  bool add_first_round(ProposalList& list, const Problem& problem, GraphForm form, Effort effort) {
    const EngineSpace& space = space_of(problem, form);
    const Breadth breadth = breadth_of(effort);
    std::set<std::int64_t> listed;
    std::size_t rationed = 0;
    for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B, CUDNN_HEUR_MODE_FALLBACK}) {
      if (effort == Effort::quick && !listed.empty()) break;
      for (const auto& config : space.operation.suggest(mode)) {
        if (!space.engines.contains(config.engine.index)) list.add(config);  // so that its refusal is on record
        if (!space.may_use(config.engine.index, problem.dtype)) continue;
        const bool is_rationed =
            form == GraphForm::matmul && space.traits(config.engine.index).is_compiled_at_run_time();
        listed.insert(config.engine.index);
        if (!is_rationed || rationed++ < breadth.compiled_matmul_suggestions) list.add(config);
      }
    }
    for (const auto& [index, traits] : space.engines) {
      if (listed.contains(index) || !space.may_use(index, problem.dtype)) continue;
      auto samples = sample_knobs({form, index}, traits.knobs, 4 * breadth.omitted_samples, sum_length(problem));
      std::erase_if(samples,
                    [&](const EngineConfig& config) { return !has_sensible_split(config, sum_length(problem)); });
      list.add_accepted(space.operation, samples, omitted_samples(problem, form, traits, effort));
    }
    return !listed.empty();
  }

  /// It may run on another thread, so it shares no descriptor and no handle with this one, or with any other.
  std::function<SharedPlan()> compilation(const Problem& problem, const EngineConfig& config) {
    return [this, problem, config] {
      check_cuda(cudaSetDevice(gpu_index_), "choosing the GPU");
      const auto handle = planning_handles_.borrow();
      return std::make_shared<Descriptor>(Operation(problem, config.engine.form, handle->get()).build_plan(config));
    };
  }

  void start_compiling(const Problem& problem, const std::string& text, Need need) {
    try {
      const EngineConfig config = unless_banned(problem, parse_engine_config(text));
      if (space_of(problem, config.engine.form).traits(config.engine.index).is_compiled_at_run_time()) {
        compiled_.start(to_text(problem) + text, need, compilation(problem, config));
      }
    } catch (const Unsupported&) {
      return;  // plan says why
    }
  }

  int gpu_index_;
  CudnnHandle handle_;
  CudnnHandlePool planning_handles_;
  std::optional<std::vector<Erratum>> banned_;  ///< read when first needed
  std::map<std::pair<Problem, GraphForm>, EngineSpace> spaces_;
  std::map<std::pair<Problem, Effort>, std::vector<Proposal>> anticipated_;
  Background<SharedPlan> compiled_{kMaxPlanningThreads, kRememberedPlans};
};

}  // namespace

std::unique_ptr<Provider> make_cudnn_graph_provider(int gpu_index) {
  return std::make_unique<GraphProvider>(gpu_index);
}

}  // namespace convtune
