// Random problems for the settings that few awkward problems suit as they come. Their kernels start compiling.
#pragma once

#include "support/random_cases.hpp"

namespace convtune {

/// next(cases so far, random values) gives a problem that may suit the setting. With `varies_sizes`, every other
/// case has its sizes at run time.
template <class Next>
std::vector<KernelCase> draw_with_setting(KernelFamily& family, std::string_view setting, std::size_t count,
                                          double max_flops, bool varies_sizes, Next next) {
  RandomValues random(11);
  std::vector<KernelCase> cases;
  for (int drawn = 0; cases.size() < count && drawn < 100'000; ++drawn) {
    const Problem problem = next(cases.size(), random);
    if (find_defect(problem) || problem.flops() > max_flops) continue;
    std::vector<std::string> configs;
    error_of<Unsupported>([&] { configs = family.rank(problem, random.coin() ? 18 : SIZE_MAX); });
    std::erase_if(configs, [&](const std::string& config) { return config.find(setting) == std::string::npos; });
    if (configs.empty()) continue;
    cases.push_back(
        {&family, problem, configs.at(static_cast<std::size_t>(random.between(0, std::ssize(configs) - 1)))});
    if (varies_sizes && cases.size() % 2 == 0) cases.back().config += kAnySizeSetting;
    family.prepare(problem, {&cases.back().config, 1});
  }
  return cases;
}

inline std::vector<KernelCase> draw_halo_gradients(KernelFamily& hopper, std::size_t count, double max_flops) {
  AwkwardProblems problems(10, max_flops);
  return draw_with_setting(hopper, "halo=", count, max_flops, false, [&](std::size_t index, RandomValues& random) {
    Problem problem = problems.next(index % 2 == 0 ? Pass::wgrad : Pass::dgrad, index % 3 == 0);
    problem.dtype = random.coin() ? DataType::fp16 : DataType::bf16;
    problem.layout = Layout::nhwc;
    if (problem.groups > 1 || random.coin()) {
      problem.c = problem.groups * round_up(problem.group_c(), 8);
      problem.k = problem.groups * round_up(problem.group_k(), 8);
    }
    for (Axis* axis : {&problem.h, &problem.w}) {
      axis->stride = 1;
      if (axis == &problem.w || random.coin()) axis->size += round_up(axis->output(), 8) - axis->output();
    }
    return problem;
  });
}

inline std::vector<KernelCase> draw_sliding_cases(KernelFamily& depthwise, std::size_t count, double max_flops) {
  AwkwardProblems problems(12, max_flops);
  return draw_with_setting(depthwise, "sliding=", count, max_flops, true, [&](std::size_t index, RandomValues&) {
    Problem problem = problems.next(static_cast<Pass>(index % 3), false);
    problem.layout = Layout::nhwc;
    problem.groups = problem.k = problem.c;
    problem.h.stride = problem.w.stride = 1;
    return problem;
  });
}

}  // namespace convtune
