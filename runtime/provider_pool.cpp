#include "runtime/provider_pool.hpp"

namespace convtune {
namespace {

// Enough for all that the layers of a few large models may borrow.
constexpr std::size_t kKeptKernels = 4096;

class LockedPlan : public Plan {
 public:
  LockedPlan(std::unique_ptr<Plan> plan, std::mutex& mutex)
      : Plan(plan->info()), plan_(std::move(plan)), mutex_(mutex) {}

  void launch(const Operands& operands, CUstream_st* stream) const override {
    const std::scoped_lock lock(mutex_);
    plan_->launch(operands, stream);
  }

  void prepare_filter(const Operands& operands, CUstream_st* stream) const override {
    const std::scoped_lock lock(mutex_);
    plan_->prepare_filter(operands, stream);
  }

 private:
  std::unique_ptr<Plan> plan_;
  std::mutex& mutex_;
};

class PlanWithProvider : public Plan {
 public:
  PlanWithProvider(std::unique_ptr<Provider> provider, std::unique_ptr<Plan> plan)
      : Plan(plan->info()), provider_(std::move(provider)), plan_(std::move(plan)) {}

  void launch(const Operands& operands, CUstream_st* stream) const override { plan_->launch(operands, stream); }

  void prepare_filter(const Operands& operands, CUstream_st* stream) const override {
    plan_->prepare_filter(operands, stream);
  }

 private:
  std::unique_ptr<Provider> provider_;
  std::unique_ptr<Plan> plan_;
};

}  // namespace

ProviderPool::ProviderPool(Device device, ProviderList list, const std::filesystem::path& kernel_folder,
                           const Cubins& bundled, bool may_compile)
    : device_(std::move(device)),
      list_(list),
      compiler_(device_.capability, kernel_folder, {},
                {.bundled = &bundled, .may_compile = may_compile, .kept_kernels = kKeptKernels}),
      shared_(list(device_, compiler_)),
      mutexes_(shared_.size()) {
  for (const auto& provider : shared_) outlines_.push_back(provider->outline());
}

const std::vector<ProviderInfo>& ProviderPool::installed() {
  const std::scoped_lock lock(installed_mutex_);
  while (installed_.size() < shared_.size()) installed_.push_back(shared_[installed_.size()]->info());
  return installed_;
}

std::size_t ProviderPool::index_of(const ProviderInfo& provider) const {
  return static_cast<std::size_t>(std::ranges::find(outlines_, provider.name, &ProviderInfo::name) - outlines_.begin());
}

std::vector<Proposal> ProviderPool::propose(const ProviderInfo& provider, const Problem& problem) {
  const std::size_t index = index_of(provider);
  const std::scoped_lock lock(mutexes_.at(index));
  return shared_.at(index)->propose(problem, Effort::quick);
}

Caveats ProviderPool::caveats(const ProviderInfo& provider, const Problem& problem, const std::string& config) {
  const std::size_t index = index_of(provider);
  const std::scoped_lock lock(mutexes_.at(index));
  return shared_.at(index)->caveats(problem, config);
}

std::optional<double> ProviderPool::scaling(const ProviderInfo& provider, const Problem& problem, const Problem& other,
                                            const std::string& config) {
  // It changes nothing, so it need not wait for a cuDNN plan that is being made.
  return shared_.at(index_of(provider))->scaling(problem, other, config);
}

std::unique_ptr<Plan> ProviderPool::plan(const ProviderInfo& provider, const Problem& problem,
                                         const std::string& config) {
  const std::size_t index = index_of(provider);
  if (provider.vendor) {
    const std::scoped_lock lock(mutexes_.at(index));
    return std::make_unique<LockedPlan>(shared_.at(index)->plan(problem, config), mutexes_.at(index));
  }
  if (!serves_many_streams(provider)) throw Unsupported("its cuBLAS handle cannot serve two streams at once");
  auto own = std::move(list_(device_, compiler_).at(index));
  auto plan = own->plan(problem, config);
  return std::make_unique<PlanWithProvider>(std::move(own), std::move(plan));
}

bool ProviderPool::is_first_at_another_size(const Problem& problem) {
  const std::scoped_lock lock(resized_mutex_);
  return resized_layers_.insert(layer_key(problem)).second;
}

void ProviderPool::load_kernels(std::span<const Wanted> all) {
  const Providers own = list_(device_, compiler_);
  for (const auto& [provider, problem, config] : all) own.at(index_of(provider))->prepare(problem, {&config, 1});
  for (const auto& [provider, problem, config] : all) {
    try {
      plan(provider, problem, config);
    } catch (const Unsupported&) {
      continue;  // a plan that needs it says why
    }
  }
}

}  // namespace convtune
