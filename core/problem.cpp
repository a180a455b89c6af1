#include "core/problem.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace convtune {
namespace {

// Coordinates fit 32 bits and offsets 64, with room for the arithmetic done on both.
constexpr std::int64_t kMaxExtent = std::int64_t{1} << 30;
constexpr double kMaxElements = 0x1p52;

std::optional<std::string> range_defect(std::string_view name, std::int64_t value, std::int64_t least) {
  if (value < least) return fmt::format("{} ({}) must be at least {}", name, value, least);
  if (value > kMaxExtent) return fmt::format("{} ({}) is over the limit of {}", name, value, kMaxExtent);
  return std::nullopt;
}

std::optional<std::string> axis_defect(const Axis& axis, std::string_view size, std::string_view taps) {
  if (auto defect = range_defect(size, axis.size, 1)) return defect;
  if (auto defect = range_defect(taps, axis.taps, 1)) return defect;
  if (auto defect = range_defect(fmt::format("pad_{}", size), axis.pad, 0)) return defect;
  if (auto defect = range_defect(fmt::format("pad_{}_end", size), axis.pad_end, 0)) return defect;
  if (auto defect = range_defect(fmt::format("stride_{}", size), axis.stride, 1)) return defect;
  if (auto defect = range_defect(fmt::format("dilation_{}", size), axis.dilation, 1)) return defect;
  const std::int64_t padded = axis.size + axis.pad + axis.pad_end;
  if (auto defect = range_defect(fmt::format("{} with its padding", size), padded, 1)) return defect;
  if (axis.reach() > padded) {
    return fmt::format("the filter spans {} positions ({} {}, dilation_{} {}) but {} is only {} with its padding",
                       axis.reach(), taps, axis.taps, size, axis.dilation, size, padded);
  }
  return std::nullopt;
}

double product(std::initializer_list<std::int64_t> factors) {
  double result = 1;
  for (const auto factor : factors) result *= static_cast<double>(factor);
  return result;
}

double touched_share(const Axis& axis) {
  return std::min(1.0, product({axis.output(), axis.taps}) / static_cast<double>(axis.size));
}

}  // namespace

bool Problem::is_pointwise() const {
  return std::ranges::all_of(std::array{d, h, w}, [](const Axis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.pad == 0 && axis.pad_end == 0;
  });
}

double Problem::flops() const { return 2 * product({y_elements(), depth()}); }

double Problem::traffic_bytes() const {
  const double input = static_cast<double>(x_bytes()) * touched_share(d) * touched_share(h) * touched_share(w);
  const std::int64_t extra = (epilogue.residual ? y_bytes() : 0) + (epilogue.bias ? k * element_bytes(dtype) : 0);
  return input + static_cast<double>(w_bytes() + y_bytes() + extra);
}

std::optional<std::string> find_defect(const Problem& problem) {
  const auto& [n, c, k, groups, d, h, w, dtype, layout, pass, epilogue] = problem;
  if (auto defect = range_defect("n", n, 1)) return defect;
  if (auto defect = range_defect("c", c, 1)) return defect;
  if (auto defect = range_defect("k", k, 1)) return defect;
  if (auto defect = range_defect("groups", groups, 1)) return defect;
  if (auto defect = axis_defect(d, "d", "t")) return defect;
  if (auto defect = axis_defect(h, "h", "r")) return defect;
  if (auto defect = axis_defect(w, "w", "s")) return defect;
  if (c % groups != 0) return fmt::format("groups ({}) does not divide c ({})", groups, c);
  if (k % groups != 0) return fmt::format("groups ({}) does not divide k ({})", groups, k);
  if (pass != Pass::fwd && epilogue != Epilogue{}) {
    return fmt::format("an epilogue belongs to the forward pass, not to {}", name_of(pass));
  }
  const double depth = product({c / groups, d.taps, h.taps, w.taps});
  if (depth > kMaxExtent)
    return fmt::format("each output sums {:.3g} products, over the limit of {}", depth, kMaxExtent);
  const double largest = std::max({product({n, c, d.size, h.size, w.size}), depth * static_cast<double>(k),
                                   product({n, k, d.output(), h.output(), w.output()})});
  if (largest > kMaxElements) return fmt::format("a tensor has {:.3g} elements, over the limit of 2^52", largest);
  return std::nullopt;
}

}  // namespace convtune
