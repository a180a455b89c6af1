#include "bench/numerics.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

namespace convtune {
namespace {

/// Bits of precision in a stored element.
int precision_of(DataType type) { return std::array{11, 8, 24, 24, 53}.at(static_cast<std::size_t>(type)); }

/// The products that are not padding, at best. A filter can be larger than the image.
double fullest_depth(const Problem& problem) {
  const auto taps = [](const Axis& axis) { return std::min(axis.taps, ceil_div(axis.size, axis.dilation)); };
  return static_cast<double>(problem.group_c() * taps(problem.h) * taps(problem.w));
}

/// Of the whole numbers from 1 to `largest`.
double mean_square(double largest) { return (largest + 1) * (2 * largest + 1) / 6; }

}  // namespace

OperandPatterns integer_patterns(const Problem& problem) {
  // Whole numbers are exact up to 2^precision, which is kept 8 standard deviations away.
  const double allowed_variance = std::pow(std::ldexp(1.0, precision_of(problem.dtype)) / 8, 2);
  const double depth = fullest_depth(problem);
  // With more values than 1 and -1, the products of a dropped tap seldom cancel.
  const bool is_varied = depth * mean_square(3) * mean_square(2) <= allowed_variance;
  const double density = std::min(1.0, std::sqrt(allowed_variance / depth));
  const Pattern x{.seed = 1, .largest = is_varied ? 3.0 : 1.0, .whole = true, .density = density};
  const Pattern w{.seed = 2, .largest = is_varied ? 2.0 : 1.0, .whole = true, .density = density};
  return {x, w, density * std::sqrt(depth * mean_square(x.largest) * mean_square(w.largest))};
}

OperandPatterns random_patterns(const Problem& problem) {
  return {{.seed = 3, .largest = 1}, {.seed = 4, .largest = 3 / std::sqrt(fullest_depth(problem))}, 1};
}

double error_bound(const Problem& problem, Numerics numerics) {
  const double output_rounding = std::ldexp(1.0, -precision_of(problem.dtype));
  const double sum_rounding = problem.dtype == DataType::fp64 ? 0x1p-53 : 0x1p-24;
  const double direct = 4 * output_rounding + 8 * std::sqrt(static_cast<double>(problem.depth())) * sum_rounding;
  // A plan of any class may use TF32 where the problem allows it, and none may elsewhere.
  const double rounded = direct + (problem.dtype == DataType::tf32 && numerics != Numerics::direct ? 0x1p-7 : 0);
  if (numerics == Numerics::direct || numerics == Numerics::tf32) return rounded;
  return std::min((numerics == Numerics::winograd ? 64 : 16) * rounded, 0x1p-4);
}

double integer_error_bound(const Problem& problem, Numerics numerics) {
  return numerics == Numerics::direct || numerics == Numerics::tf32 ? 0 : error_bound(problem, numerics);
}

std::vector<Count> sample_pixels(const Problem& problem, std::int64_t count) {
  const std::int64_t p = problem.p();
  const std::int64_t q = problem.q();
  const std::int64_t last_image = problem.pixels() - p * q;
  std::mt19937_64 random(5);
  const auto below = [&](std::int64_t end) {
    return static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(end));
  };
  std::set<Count> pixels;
  for (const std::int64_t image : {std::int64_t{0}, last_image}) {
    pixels.insert({image, image + q - 1, image + (p - 1) * q, image + p * q - 1});
    for (std::int64_t i = 0; i < count / 32; ++i) {
      pixels.insert(
          {image + below(q), image + (p - 1) * q + below(q), image + below(p) * q, image + below(p) * q + q - 1});
    }
  }
  for (std::int64_t i = 0; i < std::min(count / 8, problem.pixels()); ++i) pixels.insert({i, problem.pixels() - 1 - i});
  for (std::int64_t i = 0; i < count / 2; ++i) pixels.insert(below(problem.pixels()));
  return {pixels.begin(), pixels.end()};
}

}  // namespace convtune
