// Seeded problems, each with a configuration, for comparing a provider with the reference.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <map>
#include <ranges>

#include "core/element.hpp"
#include "core/problem_text.hpp"
#include "providers/providers.hpp"
#include "support/awkward_problems.hpp"
#include "support/gpu.hpp"
#include "support/rig.hpp"
#include "support/throws.hpp"

namespace convtune {

struct KernelCase {
  Provider* provider;
  Problem problem;
  std::string config;
};

/// CONVTUNE_TEST_PROBLEMS asks for more or fewer.
inline std::size_t random_case_count(std::size_t usual) {
  const char* count = std::getenv("CONVTUNE_TEST_PROBLEMS");
  return count == nullptr ? usual : std::stoul(count);
}

inline std::vector<std::string> family_names() {
  Compiler compiler(90, {});
  std::vector<std::string> names;
  for (const auto& family : make_families(imagined_gpu(90), compiler)) names.push_back(family->info().name);
  return names;
}

template <class Kind>
std::unique_ptr<Kind> take_named(std::vector<std::unique_ptr<Kind>> all, const std::string& name) {
  return std::move(*std::ranges::find(all, name, [](const auto& provider) { return provider->info().name; }));
}

/// Of each route that the provider has, the one that it ranks first. Their kernels start compiling.
inline std::vector<std::string> first_configs(Provider& provider, const Problem& problem) {
  std::map<std::string, std::string> by_route;
  try {
    for (const auto& proposal : provider.propose(problem, Effort::quick)) {
      const std::string& config = proposal.config;
      const std::size_t settings = config.find('=', config.starts_with("unfused=") ? config.find(' ') : 0);
      std::string route = config.substr(0, settings);
      for (const std::string_view path : std::to_array<std::string_view>({kAnySizeSetting, "halo=", "sliding="}))
        route += config.find(path) != std::string::npos ? path : "";
      by_route.emplace(route, config);
    }
  } catch (const Unsupported&) {
    return {};
  }
  std::vector<std::string> configs;
  for (const auto& [route, config] : by_route) configs.push_back(config);
  provider.prepare(problem, configs);
  return configs;
}

/// One family, for the device and for imagined small ones, where small problems too give each persistent block many
/// tiles. Half of its cases have no steps, and any configuration at all; they are spread over the passes and ranks that
/// it takes. The others may be of any kind, and have one that a search would try. Half of both have their sizes at run
/// time.
class FamilyCases {
 public:
  FamilyCases(const std::string& name, Device device, Compiler& compiler) {
    for (const int multiprocessors : {device.multiprocessors, 2, 6}) {
      device.multiprocessors = multiprocessors;
      families_.push_back(take_named(make_families(device, compiler), name));
      providers_.push_back(take_named(make_own_providers(device, compiler), name));
      dry_providers_.push_back(take_named(make_own_providers(device, dry_compiler_), name));
    }
  }

  /// Their kernels start compiling. Empty if the family takes no problem on this device.
  std::vector<KernelCase> draw(std::size_t count, double max_flops) {
    AwkwardProblems problems(1, max_flops);
    RandomValues random(2);
    std::vector<KernelCase> cases;
    const auto kinds = kinds_taken();
    for (int drawn = 0; cases.size() < count && !kinds.empty() && (drawn < 20'000 || !cases.empty()); ++drawn) {
      const auto [pass, is_3d] = kinds[(cases.size() / 2 + cases.size() / 24) % kinds.size()];
      const std::size_t size = cases.size() % families_.size();
      const bool is_plain = cases.size() % 2 == 0;
      KernelCase made{providers_[size].get(), is_plain ? problems.next(pass, is_3d) : problems.next_of_any_kind()};
      std::vector<std::string> configs;
      try {
        if (is_plain) configs = families_[size]->rank(made.problem, cases.size() % 4 == 0 ? 16 : SIZE_MAX);
        for (const auto& proposal :
             is_plain ? std::vector<Proposal>() : made.provider->propose(made.problem, Effort::normal))
          configs.push_back(proposal.config);
      } catch (const Unsupported&) {
        continue;
      }
      made.config = configs.at(static_cast<std::size_t>(random.between(0, std::ssize(configs) - 1)));
      if (cases.size() % 8 >= 4 && !switch_to_any_size(made, size)) continue;
      made.provider->prepare(made.problem, {&made.config, 1});
      cases.push_back(std::move(made));
    }
    return cases;
  }

 private:
  /// The passes and ranks of which the family takes some problem by itself.
  std::vector<std::pair<Pass, bool>> kinds_taken() const {
    AwkwardProblems problems(3, 1e9);
    std::vector<std::pair<Pass, bool>> kinds;
    for (const bool is_3d : {false, true}) {
      for (const Pass pass : {Pass::fwd, Pass::dgrad, Pass::wgrad}) {
        const auto is_taken = [&](int /*attempt*/) {
          const Problem problem = problems.next(pass, is_3d);
          return problem.is_3d() == is_3d &&
                 error_of<Unsupported>([&] { families_[0]->rank(problem, 1); }) == "(no error)";
        };
        if (std::ranges::any_of(std::views::iota(0, 2000), is_taken)) kinds.emplace_back(pass, is_3d);
      }
    }
    return kinds;
  }

  /// False if the configuration then does not suit the problem. It compiles nothing.
  bool switch_to_any_size(KernelCase& made, std::size_t size) {
    if (!is_for_any_size(made.config)) made.config += kAnySizeSetting;
    try {
      dry_providers_[size]->plan(made.problem, made.config);
    } catch (const NotCompiled&) {
      return true;
    } catch (const Unsupported&) {
      return false;
    }
    return true;
  }

  Compiler dry_compiler_{90, {}, {}, {.may_compile = false}};
  Providers dry_providers_;
  std::vector<std::unique_ptr<KernelFamily>> families_;
  Providers providers_;
};

/// A kernel that multiplies other pixels or groups by zero passes the verifier, and would spread a model's Inf or NaN.
inline void expect_nan_to_stay_in_its_windows(Rig& rig, const Problem& problem, const Plan& plan) {
  if (problem.dtype == DataType::int8) return;  // it has neither
  const Operands operands = rig.arena.operands(0);
  const Task input = task_on(problem, operands, input_of(problem.pass), {});
  const Task output = task_on(problem, operands, output_of(problem.pass), {});
  const int bytes = element_bytes(problem.dtype);
  double nan = 0;
  store_element(&nan, 0, problem.dtype, NAN);
  rig.backend->copy(advanced_by(input.tensor, input.index(input.items * 5 / 11) * bytes), &nan, bytes);
  compute_reference_in(*rig.backend, rig.arena, 0);
  plan.launch(operands, rig.backend->stream());
  const auto count_nans = [&](const Task& elements, DataType type) {
    const auto values = rig.download(elements.tensor, (elements.index(elements.items - 1) + 1) * element_bytes(type));
    std::int64_t count = 0;
    for (std::int64_t i = 0; i < elements.items; ++i)
      count += std::isnan(load_element(values.data(), elements.index(i), type)) ? 1 : 0;
    return count;
  };
  EXPECT_EQ(count_nans(output, problem.output_type()),
            count_nans({.items = output.items, .tensor = rig.arena.reference(0)}, DataType::fp64));
}

/// Calls `also` with each plan that passes, while the rig holds its operands.
inline void expect_cases_to_verify(Rig& rig, const std::vector<KernelCase>& cases,
                                   const std::function<void(const Problem&, const Plan&)>& also = {}) {
  EXPECT_FALSE(cases.empty());
  for (const auto& [provider, problem, config] : cases) {
    SCOPED_TRACE(to_text(problem) + " " + config);
    try {
      const auto plan = provider->plan(problem, config);
      const Verdict verdict = rig.verify(problem, *plan);
      EXPECT_EQ(verdict.fault, "");
      EXPECT_EQ(verdict.coverage, Coverage::full);
      if (!verdict.fault.empty()) continue;
      if (also) also(problem, *plan);
      if (is_exact_on_integers(plan->info().numerics)) expect_nan_to_stay_in_its_windows(rig, problem, *plan);
    } catch (const Unsupported& error) {
      ADD_FAILURE() << error.what();
    } catch (const DeviceFault& error) {
      FAIL() << error.what();
    }
  }
  testing::Test::RecordProperty("problems", static_cast<int>(cases.size()));
}

}  // namespace convtune
