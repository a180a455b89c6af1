#include "bench/numerics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

namespace convtune {
namespace {

/// Bits of precision in a stored element. An 8-bit problem's output is compared with the rounded reference, so it has
/// those that keep whole numbers within int8.
int precision_of(DataType type) { return std::array{11, 8, 24, 24, 53, 7, 7}.at(static_cast<std::size_t>(type)); }

/// The products that are not padding, at best. A filter can be larger than the image.
double fullest_depth(const Problem& problem) {
  std::int64_t depth =
      std::array{problem.group_c(), problem.group_k(), problem.n}.at(static_cast<std::size_t>(problem.pass));
  for (const Axis& axis : problem.axes()) {
    // Of the taps and outputs that meet on one input, these many lie from one to the next.
    const std::int64_t common = std::gcd(axis.stride, axis.dilation);
    const std::array terms{
        std::min(axis.taps, ceil_div(axis.size, axis.dilation)),
        std::min(ceil_div(axis.taps, axis.stride / common), ceil_div(axis.output(), axis.dilation / common)),
        std::min(axis.output(), ceil_div(axis.size, axis.stride))};
    depth *= terms.at(static_cast<std::size_t>(problem.pass));
  }
  return static_cast<double>(depth);
}

/// What storing a value may cost, and an activation that rounds before it.
double ending_bound(const Problem& problem, Activation activation) {
  // Before the rounding, which hides a tanh that is good to 11 bits only.
  if (has_eight_bits(problem.dtype))
    return row_of(activation).keeps_whole_numbers ? 32 * sum_rounding(problem) : 0x1p-9;
  return 4 * std::ldexp(1.0, -precision_of(problem.dtype)) +
         (row_of(activation).keeps_whole_numbers ? 0 : 32 * sum_rounding(problem));
}

/// How much steep slopes may magnify a value, or an error.
double slope_gain(const Problem& problem) {
  return std::max(1.0, std::abs(problem.prologue.slope)) * std::max(1.0, std::abs(problem.epilogue.slope));
}

/// Of the whole numbers from 1 to `largest`.
double mean_square(double largest) { return (largest + 1) * (2 * largest + 1) / 6; }

/// The factors fill their range wherever a scale or a wide output has room for their sums.
OperandPatterns random_eight_bit_patterns(const Problem& problem) {
  const Epilogue& epilogue = problem.epilogue;
  const DataType output = problem.output_type();
  const double stored = output == DataType::int8 ? 48 : 160;  // a deviation at which about 1 in 100 saturates
  const bool is_scaled = epilogue.tensor_scale || epilogue.scale;
  const bool has_room = is_scaled || output == DataType::bf16 || output == DataType::fp32;
  const double root = std::sqrt(fullest_depth(problem));
  const double full = problem.dtype == DataType::int8 ? 128 : 448;
  const double largest = has_room ? full : std::max(std::sqrt(3 * stored / root), 1.5);
  // The deviations of the sums, of what the activation meets, and of the output.
  const double sums = largest * largest / 3 * root;
  const double inner = !is_scaled ? sums : has_eight_bits(output) && !epilogue.output_scale ? stored : 1;
  const double output_scale = 0.9 * (has_eight_bits(output) ? stored / inner : 1);
  return {.first = {.seed = 3, .largest = largest},
          .second = {.seed = 4, .largest = largest},
          .bias = {.seed = 7, .largest = inner},
          .scale = {.seed = 15, .largest = epilogue.tensor_scale ? 1 : inner / sums},
          .typical_output = inner * (epilogue.output_scale ? output_scale : 1),
          .residual = {.seed = 7, .largest = has_eight_bits(output) ? full : inner},
          .tensor_scale = inner / sums,
          .residual_scale = inner / full,
          .output_scale = output_scale};
}

}  // namespace

double sum_rounding(const Problem& problem) { return problem.dtype == DataType::fp64 ? 0x1p-53 : 0x1p-24; }

Pattern OperandPatterns::of(const Problem& problem, Tensor input) const {
  if (input < Tensor::bias) return input == inputs_of(problem).front() ? first : second;
  if (input == Tensor::tensor_scale) return {.centre = tensor_scale};
  if (input == Tensor::residual_scale) return {.centre = residual_scale};
  if (input == Tensor::output_scale) return {.centre = output_scale};
  Pattern own = input == Tensor::bias       ? bias
                : input == Tensor::residual ? residual
                : input == Tensor::scale    ? scale
                                            : input_affine;
  own.seed += input == Tensor::residual || input == Tensor::input_shift ? 1 : 0;
  if (input == Tensor::input_scale) own.density = 1;
  return own;
}

OperandPatterns integer_patterns(const Problem& problem) {
  // Whole numbers are exact up to 2^precision, which is kept 8 standard deviations away. A scale may double a sum, and
  // so may a shift.
  const double gain =
      slope_gain(problem) * (problem.epilogue.scale ? 2 : 1) * (problem.prologue.affine != Per::none ? 2 : 1);
  const double allowed_variance = std::pow(std::ldexp(1.0, precision_of(problem.dtype)) / 8 / gain, 2);
  const double depth = fullest_depth(problem);
  // With more values than 1 and -1, the products of a dropped tap seldom cancel.
  const bool is_varied = depth * mean_square(3) * mean_square(2) <= allowed_variance;
  const double density = std::min(1.0, std::sqrt(allowed_variance / depth));
  const Pattern x{.seed = 1, .largest = is_varied ? 3.0 : 1.0, .whole = true, .density = density};
  const Pattern w{.seed = 2, .largest = is_varied ? 2.0 : 1.0, .whole = true, .density = density};
  return {x,
          w,
          {.seed = 5, .largest = 3, .whole = true, .density = 1},
          {.seed = 9, .largest = 1, .whole = true, .density = density},
          {.seed = 11, .largest = 2, .whole = true, .density = 1},
          density * std::sqrt(depth * mean_square(x.largest) * mean_square(w.largest))};
}

OperandPatterns random_patterns(const Problem& problem) {
  if (has_eight_bits(problem.dtype)) return random_eight_bit_patterns(problem);
  return {{.seed = 3, .largest = 1},  {.seed = 4, .largest = 3 / std::sqrt(fullest_depth(problem))},
          {.seed = 7, .largest = 1},  {.seed = 13, .largest = 1},
          {.seed = 15, .largest = 1}, 1};
}

OperandPatterns off_centre_patterns(const Problem& problem) {
  OperandPatterns patterns = random_patterns(problem);
  if (problem.epilogue.bias || problem.epilogue.residual) {
    patterns.bias.centre = patterns.residual.centre = 100 * patterns.bias.largest;
  } else {
    Pattern& image = problem.pass == Pass::fwd ? patterns.first : patterns.second;
    image.centre = image.largest;
    image.largest /= 100;
  }
  return patterns;
}

double error_bound(const Problem& problem, Numerics numerics) {
  if (has_eight_bits(problem.dtype)) {
    // int8 sums are exact. Those of fp8 may be off by a quarter of what rounding one factor to fp8 may cost.
    const double summing = problem.dtype == DataType::fp8 ? 0x1p-6 : 0;
    return slope_gain(problem) * (summing + ending_bound(problem, problem.epilogue.activation));
  }
  // A prologue's result may round the other way than the reference's.
  const bool rounds_input = problem.prologue.affine != Per::none || problem.prologue.activation != Activation::none;
  const double direct = ending_bound(problem, problem.epilogue.activation) +
                        (rounds_input ? ending_bound(problem, problem.prologue.activation) : 0) +
                        8 * std::sqrt(static_cast<double>(sum_length(problem))) * sum_rounding(problem);
  // A plan of any class may use TF32 where the problem allows it, and none may elsewhere.
  const double rounded =
      slope_gain(problem) * (direct + (problem.dtype == DataType::tf32 && numerics != Numerics::direct ? 0x1p-7 : 0));
  if (is_exact_on_integers(numerics)) return rounded;
  return std::min((numerics == Numerics::winograd ? 64 : 16) * rounded, 0x1p-4);
}

bool has_exact_sums(const Problem& problem, Numerics numerics) {
  return is_exact_on_integers(numerics) && row_of(problem.prologue.activation).keeps_whole_numbers;
}

double integer_error_bound(const Problem& problem, Numerics numerics) {
  if (!has_exact_sums(problem, numerics)) return error_bound(problem, numerics);
  const Activation activation = problem.epilogue.activation;
  return row_of(activation).keeps_whole_numbers ? 0 : ending_bound(problem, activation);
}

std::vector<Count> sample_pixels(const Problem& problem, std::int64_t count) {
  const TensorShape output = shape_of(problem, output_of(problem.pass));
  const std::int64_t p = output.extent[1];
  const std::int64_t q = output.extent[2];
  const std::int64_t last_plane = output.pixels() - p * q;
  std::mt19937_64 random(5);
  const auto below = [&](std::int64_t end) {
    return static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(end));
  };
  std::set<Count> pixels;
  for (const std::int64_t plane : {std::int64_t{0}, last_plane}) {
    pixels.insert({plane, plane + q - 1, plane + (p - 1) * q, plane + p * q - 1});
    for (std::int64_t i = 0; i < count / 32; ++i) {
      pixels.insert(
          {plane + below(q), plane + (p - 1) * q + below(q), plane + below(p) * q, plane + below(p) * q + q - 1});
    }
  }
  for (std::int64_t i = 0; i < std::min(count / 8, output.pixels()); ++i) pixels.insert({i, output.pixels() - 1 - i});
  for (std::int64_t i = 0; i < count / 2; ++i) pixels.insert(below(output.pixels()));
  return {pixels.begin(), pixels.end()};
}

}  // namespace convtune
