// Seeded values that use every field, for round-trip tests.
#pragma once

#include <random>
#include <string>

#include "core/measurement.hpp"

namespace convtune {

class RandomValues {
 public:
  explicit RandomValues(unsigned seed) : engine_(seed) {}

  std::int64_t between(std::int64_t least, std::int64_t most) {
    return std::uniform_int_distribution<std::int64_t>(least, most)(engine_);
  }
  bool coin() { return between(0, 1) == 1; }

  template <NamedEnum Enum>
  Enum one_of() {
    return static_cast<Enum>(between(0, std::ssize(enum_names(Enum{})) - 1));
  }

  DataType wide_type() { return static_cast<DataType>(between(0, static_cast<int>(DataType::fp64))); }

  /// A forward pass of that shape and, as far as they go together, with those steps.
  Problem in_eight_bits(Problem made) {
    if (made.pass == Pass::dgrad) made.slices.residual = 0;
    made.dtype = coin() ? DataType::fp8 : DataType::int8;
    made.layout = Layout::nhwc;
    made.pass = Pass::fwd;
    made.prologue = {};
    if (coin() || made.epilogue.statistics != Per::none)
      made.output_dtype =
          std::array{DataType::fp16, DataType::bf16, DataType::fp32}.at(static_cast<std::size_t>(between(0, 2)));
    made.epilogue.tensor_scale = coin();
    made.epilogue.output_scale = coin();
    return made;
  }

  /// Full of what CSV and JSON must escape. May be empty.
  std::string text() {
    constexpr std::array kPieces{"a", "conv", "1", " ", ",",  ";",  "\"", "'", "=",
                                 "+", "-",    "@", "#", "\n", "\t", "é",  "\\"};
    std::string joined;
    for (auto i = between(0, 5); i > 0; --i)
      joined += kPieces.at(static_cast<std::size_t>(between(0, std::ssize(kPieces) - 1)));
    return joined;
  }

  /// A valid problem of any rank and pass. About half have only what the first file formats describe.
  Problem problem() {
    const std::int64_t groups = coin() ? 1 : between(2, 4);
    Problem made{.n = between(1, 40), .c = groups * between(1, 70), .k = groups * between(1, 70), .groups = groups};
    const auto rank = between(1, 3);
    made.w = axis();
    if (rank >= 2) made.h = coin() ? made.w : axis();
    if (rank == 3) made.d = coin() ? made.w : axis();
    made.dtype = wide_type();
    made.layout = one_of<Layout>();
    made.pass = one_of<Pass>();
    if (made.pass == Pass::fwd) made.epilogue = {coin(), coin(), static_cast<Activation>(between(0, 4))};
    if (coin()) return made;
    return between(0, 3) > 0 ? with_any_steps(made) : in_eight_bits(with_any_steps(made));
  }

  /// Its numbers are short enough for a results file to keep them exactly.
  Measurement measurement() {
    Measurement made{.provider = "p" + text(), .config = text(), .status = one_of<Status>(), .reason = text()};
    made.stage = one_of<Stage>();
    if (coin()) made.plan = plan();
    if (coin() || made.is_ok_finalist())
      made.timing = {time_us(), time_us(), time_us(), static_cast<int>(between(1, 99))};
    if (coin()) made.host_us = time_us();
    if (coin()) made.claimed_us = time_us();
    if (coin()) made.error = static_cast<double>(between(0, 999)) / 1e7;
    if (coin()) made.verified = one_of<Coverage>();
    while (coin()) made.roles.insert(one_of<Role>());
    if (coin()) made.second_size = std::to_string(between(1, 99)) + "x43";
    return made;
  }

  double time_us() { return static_cast<double>(between(1, 99'999'999)) / 1000; }

 private:
  Problem with_any_steps(Problem made) {
    const auto wider = [&](std::int64_t own) { return coin() ? 0 : own + between(1, 64); };
    made.slices = {.x = wider(made.c), .y = wider(made.k)};
    if (made.pass == Pass::wgrad) return made;
    made.constant_filter = coin();
    Epilogue& epilogue = made.epilogue;
    epilogue = {.bias = coin(), .residual = coin(), .activation = one_of<Activation>()};
    epilogue.slope = slope_of(epilogue.activation);
    epilogue.residual_last = epilogue.residual && epilogue.activation != Activation::none && coin();
    epilogue.scale = coin();
    epilogue.statistics = one_of<Per>();
    if (epilogue.residual) made.slices.residual = wider(made.output_channels());
    made.prologue = {.affine = one_of<Per>(), .activation = one_of<Activation>()};
    made.prologue.slope = slope_of(made.prologue.activation);
    for (std::size_t i = 0; i < 3; ++i)
      made.prologue.upsampled.at(i) = made.pass == Pass::fwd && made.axes().at(i).size % 2 == 0 && coin();
    return made;
  }

  /// Some need an exponent, and some all 17 digits.
  double slope_of(Activation activation) {
    if (!row_of(activation).has_slope) return 0;
    const auto numerator = static_cast<double>(between(-99, 99));
    return numerator / std::array{100.0, 7.0, 1e7}.at(static_cast<std::size_t>(between(0, 2)));
  }

  PlanInfo plan() {
    return {.workspace_bytes = between(0, std::int64_t{1} << 40),
            .alignment_bytes = 1 << between(0, 8),
            .numerics = one_of<Numerics>(),
            .deterministic = coin(),
            .dependent_launch = coin(),
            .notes = text(),
            .prepared_bytes = coin() ? 0 : between(1, std::int64_t{1} << 40),
            .any_size = coin()};
  }

  Axis axis() {
    Axis made{
        .taps = between(1, 5), .pad = coin() ? 0 : between(1, 6), .stride = between(1, 3), .dilation = between(1, 2)};
    made.pad_end = coin() ? made.pad : between(0, 3);
    made.size = std::max<std::int64_t>(1, made.reach() - made.pad - made.pad_end) + (coin() ? 0 : between(1, 30));
    return made;
  }

  std::mt19937_64 engine_;
};

}  // namespace convtune
