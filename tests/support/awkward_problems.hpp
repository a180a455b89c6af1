#pragma once

#include <vector>

#include "support/random_values.hpp"

namespace convtune {

/// Seeded 2-D forward problems that find a kernel's mistakes: odd sizes, one pixel, padding beyond the filter and on
/// one side only, filters larger than the image, and channel counts just off every tile size.
class AwkwardProblems {
 public:
  AwkwardProblems(unsigned seed, double max_flops) : random_(seed), max_flops_(max_flops) {}

  Problem next() {
    while (true) {
      const Problem problem = draw();
      if (!find_defect(problem) && problem.flops() <= max_flops_) return problem;
    }
  }

  /// Still with no steps.
  Problem next(Pass pass, bool is_3d) {
    while (true) {
      Problem problem = next();
      problem.pass = pass;
      if (is_3d) problem.d = axis();
      if (is_small(problem)) return problem;
    }
  }

  /// Also in 3-D, in either gradient pass, and with any steps, slices and a constant filter.
  Problem next_of_any_kind() {
    while (true) {
      Problem problem = next();
      if (random_.between(0, 1) == 0) problem.pass = random_.one_of<Pass>();
      if (random_.between(0, 2) == 0) problem.d = axis();
      if (problem.pass != Pass::wgrad && random_.between(0, 4) > 0) add_steps(problem);
      if (random_.between(0, 2) == 0) add_slices(problem);
      if (is_small(problem)) return problem;
    }
  }

 private:
  bool is_small(const Problem& problem) const {
    return !find_defect(problem) && problem.flops() <= max_flops_ &&
           static_cast<double>(problem.x_elements()) <= max_flops_ / 4;
  }

  std::int64_t among(const std::vector<std::int64_t>& values) {
    return values.at(static_cast<std::size_t>(random_.between(0, std::ssize(values) - 1)));
  }

  void draw_activation(Activation& activation, double& slope) {
    activation = random_.one_of<Activation>();
    slope = row_of(activation).has_slope ? static_cast<double>(among({1, 10, 20, -50, 300})) / 100 : 0;
  }

  void add_steps(Problem& problem) {
    Epilogue& epilogue = problem.epilogue;
    epilogue = {.bias = random_.between(0, 2) > 0, .residual = random_.coin(), .scale = random_.between(0, 2) == 0};
    draw_activation(epilogue.activation, epilogue.slope);
    epilogue.residual_last = epilogue.residual && epilogue.activation != Activation::none && random_.coin();
    if (random_.coin()) epilogue.statistics = random_.one_of<Per>();
    problem.constant_filter = random_.between(0, 3) == 0;
    if (random_.between(0, 2) > 0) return;
    problem.prologue.affine = random_.one_of<Per>();
    draw_activation(problem.prologue.activation, problem.prologue.slope);
    for (std::size_t i = 0; Axis * own : {&problem.d, &problem.h, &problem.w}) {
      const bool upsampled = problem.pass == Pass::fwd && *own != Axis{} && random_.coin();
      problem.prologue.upsampled.at(i++) = upsampled;
      if (upsampled) own->size = round_up(own->size, 2);
    }
  }

  /// Mostly as well aligned as the packed tensor, as a `cat` of like tensors is.
  void add_slices(Problem& problem) {
    const auto wider = [&](std::int64_t own) {
      return among({0, 2 * own, own + 8, own + 64, own + random_.between(1, 7)});
    };
    problem.slices = {wider(problem.c), wider(problem.k),
                      problem.epilogue.residual ? wider(problem.output_channels()) : 0};
  }

  std::int64_t channels() {
    const auto style = random_.between(0, 3);
    if (style == 0) return random_.between(1, 20);
    if (style == 1) return 8 * random_.between(1, 40);
    return among({16, 32, 64, 128, 192, 256, 512}) + (style == 2 ? 0 : among({-8, -2, -1, 1, 4, 8}));
  }

  Axis axis() {
    Axis made{.size = among({1, 2, 7, 14, random_.between(1, 12), random_.between(1, 40), random_.between(20, 70)}),
              .taps = among({1, 1, 2, 3, 3, 3, 5, 7, random_.between(1, 12)}),
              .stride = among({1, 1, 1, 1, 2, 2, 3, random_.between(1, 9)}),
              .dilation = among({1, 1, 1, 1, 1, 2, 3, random_.between(1, 12)})};
    made.pad = among({0, made.reach() / 2, made.reach() / 2, random_.between(0, made.reach() + 3)});
    made.pad_end = random_.between(0, 4) > 0 ? made.pad : random_.between(0, made.reach() + 1);
    return made;
  }

  Problem draw() {
    Problem made{.n = among({1, 1, 2, 3, 5, random_.between(1, 17)}),
                 .c = channels(),
                 .k = channels(),
                 .h = axis(),
                 .w = axis(),
                 .dtype = random_.wide_type(),
                 .layout = random_.one_of<Layout>()};
    const auto style = random_.between(0, 9);
    if (style < 2) {
      made.h = {.size = made.h.size};
      made.w = {.size = made.w.size};
    } else if (style < 5) {
      made.w = {made.w.size, made.h.taps, made.h.pad, made.h.pad_end, made.h.stride, made.h.dilation};
    }
    if (const auto grouping = random_.between(0, 9); grouping == 0) {
      made.groups = made.c;
      made.k = made.c * among({1, 1, 1, 2, 3});
    } else if (grouping < 3) {
      made.groups = among({2, 3, 4, 8, 32});
      const auto width = among({2, 3, 4, 8, 16, 24, 32, 48, 64});
      made.c = made.groups * width;
      made.k = made.groups * among({width, width, 1, 5, 8, 40, 64});
    }
    return made;
  }

  RandomValues random_;
  double max_flops_;
};

}  // namespace convtune
