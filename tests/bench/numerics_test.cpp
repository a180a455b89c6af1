#include "bench/numerics.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "core/problem_text.hpp"
#include "support/rig.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

/// The reference of a problem on one of the verifier's patterns.
std::vector<double> outputs_on(const Problem& problem, const OperandPatterns& patterns) {
  Rig rig({});
  rig.arena.load(problem, 1);
  rig.arena.fill_inputs(0, patterns);
  compute_reference_in(*rig.backend, rig.arena, 0);
  return {rig.arena.reference(0), rig.arena.reference(0) + shape_of(problem, output_of(problem.pass)).elements()};
}

double root_mean_square(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return std::sqrt(sum / static_cast<double>(values.size()));
}

TEST(Patterns, KeepWholeSumsExactInBf16AtAnyDepthAndKnowTheirSize) {
  for (const char* text :
       {"n1c4h20w20_k8r3s3_bf16", "n1c100h12w12_k16r3s3_bf16", "n1c2560h7w7_k16r3s3_bf16", "n1c8d6h6w6_k16t3r3s3_bf16",
        "n2c32h8w8_k200r4s4_pad3_stride2_bf16_dgrad", "n3c16h40w40_k8r2s2_bf16_wgrad"}) {
    const Problem problem = parse_problem(text).problem;
    const OperandPatterns whole = integer_patterns(problem);
    const auto sums = outputs_on(problem, whole);
    EXPECT_TRUE(std::ranges::all_of(sums, [](double sum) { return sum == std::round(sum) && std::abs(sum) <= 256; }))
        << text;
    EXPECT_NEAR(root_mean_square(sums) / whole.typical_output, 1, 0.15) << text;
    EXPECT_NEAR(root_mean_square(outputs_on(problem, random_patterns(problem))), 1, 0.15) << text;
  }
}

TEST(ErrorBound, LeavesStrictFp32NoRoomForTf32) {
  const Problem strict = parse_problem("n1c512h7w7_k512r3s3_fp32").problem;
  EXPECT_LT(error_bound(strict, Numerics::direct), 0x1p-14);
  EXPECT_EQ(error_bound(strict, Numerics::tf32), error_bound(strict, Numerics::direct));
  EXPECT_EQ(integer_error_bound(strict, Numerics::direct), 0);
  EXPECT_GT(integer_error_bound(strict, Numerics::fft), 0);
}

TEST(SamplePixels, HoldsTheCornersAndTheLastPixels) {
  const Problem problem = parse_problem("n100c1h50w40_k1r1s1").problem;
  const auto pixels = sample_pixels(problem, 256);
  EXPECT_THAT(pixels, testing::IsSupersetOf({0, 39, 1960, 1999, 198'000, 198'039, 199'960, 199'998, 199'999}));
  EXPECT_EQ(pixels.back(), 199'999);
  EXPECT_LE(pixels.size(), 270);
}

TEST(Arena, SaysWhatATensorTooLargeWouldTakeAndStillWorksAfterwards) {
  Rig rig({});
  EXPECT_THAT(error_of<OutOfMemory>([&] { rig.arena.load(parse_problem("n100000c1024h1024w1024_k8r1s1").problem, 1); }),
              testing::HasSubstr("input 195 TiB"));
  rig.arena.load(parse_problem("n1c8h8w8_k8r1s1").problem, 3);
  EXPECT_EQ(rig.arena.sets(), 3);
  EXPECT_THROW(rig.arena.reserve_workspace(std::int64_t{1} << 50), OutOfMemory);
}

}  // namespace
}  // namespace convtune
