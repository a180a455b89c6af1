#pragma once

#include "support/random_cases.hpp"

namespace convtune {

/// Both gradients by `hopper`'s halos, which few awkward problems suit as they come. Their kernels start compiling.
inline std::vector<KernelCase> draw_halo_gradients(KernelFamily& hopper, std::size_t count, double max_flops) {
  AwkwardProblems problems(10, max_flops);
  RandomValues random(11);
  std::vector<KernelCase> cases;
  for (int drawn = 0; cases.size() < count && drawn < 100'000; ++drawn) {
    Problem problem = problems.next(cases.size() % 2 == 0 ? Pass::wgrad : Pass::dgrad, cases.size() % 3 == 0);
    problem.dtype = random.coin() ? DataType::fp16 : DataType::bf16;
    problem.layout = Layout::nhwc;
    problem.c = problem.groups * round_up(problem.group_c(), 16);
    problem.k = problem.groups * round_up(problem.group_k(), 8);
    for (Axis* axis : {&problem.h, &problem.w}) {
      axis->stride = 1;
      if (axis == &problem.w || random.coin()) axis->size += round_up(axis->output(), 8) - axis->output();
    }
    if (find_defect(problem) || problem.flops() > max_flops) continue;
    std::vector<std::string> configs;
    error_of<Unsupported>([&] { configs = hopper.rank(problem, random.coin() ? 18 : SIZE_MAX); });
    std::erase_if(configs, [](const std::string& config) { return config.find("halo=") == std::string::npos; });
    if (configs.empty()) continue;
    cases.push_back(
        {&hopper, problem, configs.at(static_cast<std::size_t>(random.between(0, std::ssize(configs) - 1)))});
    hopper.prepare(problem, {&cases.back().config, 1});
  }
  return cases;
}

}  // namespace convtune
