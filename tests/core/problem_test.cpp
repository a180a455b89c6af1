#include "core/problem.hpp"

#include <gmock/gmock.h>

#include <limits>

#include "core/problem_text.hpp"
#include "support/random_values.hpp"

namespace convtune {
namespace {

using testing::HasSubstr;
using testing::Optional;

Problem resnet_stem() { return parse_problem("n32c3h224w224_k64r7s7_pad3_stride2").problem; }

std::optional<std::string> defect_after(void (*change)(Problem&)) {
  Problem problem = resnet_stem();
  change(problem);
  return find_defect(problem);
}

TEST(Problem, DerivesItsSizes) {
  const Problem problem = resnet_stem();
  EXPECT_EQ(problem.p(), 112);
  EXPECT_EQ(problem.q(), 112);
  EXPECT_EQ(problem.depth(), 147);
  EXPECT_EQ(problem.x_bytes(), 9'633'792);
  EXPECT_EQ(problem.w_bytes(), 18'816);
  EXPECT_EQ(problem.y_bytes(), 51'380'224);
  EXPECT_EQ(problem.flops(), 7'552'892'928.0);
  EXPECT_EQ(problem.traffic_bytes(), 9'633'792 + 18'816 + 51'380'224);
}

TEST(Problem, TrafficLeavesOutWhatAStrideSkipsAndAddsTheEpilogue) {
  EXPECT_EQ(parse_problem("n1c1h8w8_k1r1s1_stride2_fp32").problem.traffic_bytes(), 4 * (16 + 1 + 16));
  EXPECT_EQ(parse_problem("n1c1h8w8_k1r1s1_fp32_bias+residual").problem.traffic_bytes(), 4 * (64 + 1 + 64 + 1 + 64));
}

TEST(Problem, IsPointwiseOnlyWithOneTapAndNoStrideOrPadding) {
  EXPECT_TRUE(parse_problem("n1c8h8w8_k8r1s1").problem.is_pointwise());
  for (const char* text : {"n1c8h8w8_k8r1s3", "n1c8h8w8_k8r1s1_stride1x2", "n1c8h8w8_k8r1s1_padend1"}) {
    EXPECT_FALSE(parse_problem(text).problem.is_pointwise()) << text;
  }
}

TEST(Problem, OutputCountsTheFilterPositionsThatFit) {
  RandomValues random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const Axis axis = random.problem().w;
    std::int64_t fits = 0;
    for (auto start = -axis.pad; start + (axis.taps - 1) * axis.dilation < axis.size + axis.pad_end;
         start += axis.stride) {
      ++fits;
    }
    ASSERT_EQ(axis.output(), fits);
  }
}

TEST(Problem, DefectsAreNamedByColumn) {
  EXPECT_EQ(find_defect(resnet_stem()), std::nullopt);
  EXPECT_EQ(defect_after([](Problem& p) { p.n = 0; }), "n (0) must be at least 1");
  EXPECT_EQ(defect_after([](Problem& p) { p.groups = 0; }), "groups (0) must be at least 1");
  EXPECT_EQ(defect_after([](Problem& p) { p.groups = 2; }), "groups (2) does not divide c (3)");
  EXPECT_EQ(defect_after([](Problem& p) { p.groups = 3; }), "groups (3) does not divide k (64)");
  EXPECT_EQ(defect_after([](Problem& p) { p.w.pad_end = -1; }), "pad_w_end (-1) must be at least 0");
  EXPECT_EQ(defect_after([](Problem& p) { p.d.stride = 0; }), "stride_d (0) must be at least 1");
  EXPECT_THAT(defect_after([](Problem& p) { p.h.dilation = 39; }), Optional(HasSubstr("spans 235 positions")));
  EXPECT_EQ(defect_after([](Problem& p) { p.h.dilation = 38; }), std::nullopt);
  EXPECT_THAT(defect_after([](Problem& p) {
                p.pass = Pass::wgrad;
                p.epilogue.bias = true;
              }),
              Optional(HasSubstr("forward pass")));
}

TEST(Problem, AnAcceptedProblemNeverOverflows) {
  using Limits = std::numeric_limits<std::int64_t>;
  constexpr std::array<std::int64_t, 8> kExtremes{Limits::min(), 0,       2,         65'536,
                                                  1 << 29,       1 << 30, 1LL << 32, Limits::max()};
  RandomValues random(2);
  int accepted = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    Problem p = random.problem();
    for (auto* field :
         {&p.n, &p.c, &p.k, &p.d.size, &p.h.size, &p.h.taps, &p.h.pad, &p.w.size, &p.w.stride, &p.w.dilation}) {
      if (random.between(0, 4) == 0) *field = kExtremes.at(static_cast<std::size_t>(random.between(0, 7)));
    }
    if (find_defect(p)) continue;
    ++accepted;
    const auto real = [](std::int64_t value) { return static_cast<double>(value); };
    ASSERT_EQ(real(p.x_elements()), real(p.n) * real(p.c) * real(p.d.size) * real(p.h.size) * real(p.w.size));
    ASSERT_EQ(real(p.y_elements()), real(p.n) * real(p.k) * real(p.d.output()) * real(p.p()) * real(p.q()));
    ASSERT_GT(std::min({p.x_bytes(), p.w_bytes(), p.y_bytes()}), 0);
  }
  EXPECT_GT(accepted, 300);
}

}  // namespace
}  // namespace convtune
