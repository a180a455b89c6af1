#pragma once

#include "support/awkward_problems.hpp"

namespace convtune {

/// Small seeded problems of every pass, with steps, slices and constant filters in any combination.
inline std::vector<Problem> stepped_problems(unsigned seed, std::size_t count) {
  AwkwardProblems convolutions(seed, 4e4);
  RandomValues random(seed);
  const auto slope_for = [&](Activation activation) { return row_of(activation).has_slope ? 0.125 : 0; };
  const auto wider_than = [&](std::int64_t own) { return random.coin() ? 0 : own + random.between(1, 9); };
  std::vector<Problem> problems;
  while (problems.size() < count) {
    Problem problem = without_steps(convolutions.next_of_any_kind());
    problem.slices = {wider_than(problem.c), wider_than(problem.k)};
    problem.constant_filter = problem.pass != Pass::wgrad && random.coin();
    if (problem.pass != Pass::wgrad) {
      Epilogue& after = problem.epilogue;
      after = {random.coin(), random.coin(), random.one_of<Activation>()};
      after.slope = slope_for(after.activation);
      after.residual_last = after.residual && after.activation != Activation::none && random.coin();
      after.scale = random.coin();
      after.statistics = random.one_of<Per>();
      if (after.residual) problem.slices.residual = wider_than(problem.output_channels());
      Prologue& before = problem.prologue;
      before = {random.one_of<Per>(), random.one_of<Activation>()};
      before.slope = slope_for(before.activation);
      for (std::size_t i = 0; i < 3 && problem.pass == Pass::fwd; ++i)
        before.upsampled.at(i) = problem.axes().at(i).size % 2 == 0 && random.coin();
    }
    problems.push_back(problems.size() % 5 == 4 ? random.in_eight_bits(problem) : problem);
  }
  return problems;
}

}  // namespace convtune
