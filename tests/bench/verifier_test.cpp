// Faults planted in a correct convolution, which the verifier must find on either device.
#include "bench/verifier.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <map>

#include "core/element.hpp"
#include "core/problem_text.hpp"
#include "providers/cpu.hpp"
#include "support/gpu.hpp"
#include "support/rig.hpp"

namespace convtune {
namespace {

using testing::HasSubstr;

/// One launch, with copies of its tensors on the host.
struct Launch {
  Rig& rig;
  Problem problem;
  Operands operands;
  int number;
  std::vector<char> x;
  std::vector<char> w;
  std::vector<char> y;
  std::map<Tensor, std::vector<char>> others;

  /// Makes the outputs from the inputs.
  void convolve() {
    Operands on_host{x.data(), w.data(), y.data()};
    for (auto& [tensor, copy] : others) pointer_to(on_host, tensor) = copy.data();
    make_cpu_direct_provider()->plan(problem, "loops")->launch(on_host, nullptr);
  }
  std::vector<char>& output() { return *std::array{&y, &x, &w}.at(static_cast<std::size_t>(problem.pass)); }
  double get(std::int64_t index) const { return load_element(y.data(), index, problem.output_type()); }
  void put(std::int64_t index, double value) { store_element(y.data(), index, problem.output_type(), value); }
  void write_byte(void* tensor, std::int64_t offset) const {
    rig.backend->set_bytes(advanced_by(tensor, offset), 1, 1);
  }
};

using Fault = std::function<void(Launch&)>;

class FaultyPlan : public Plan {
 public:
  FaultyPlan(Rig& rig, const Problem& problem, Fault fault)
      : Plan({.workspace_bytes = 64}), rig_(rig), problem_(problem), fault_(std::move(fault)) {}

  void launch(const Operands& operands, CUstream_st* /*stream*/) const override {
    const auto fetch = [&](Tensor tensor) {
      const void* start = pointer_to(operands, tensor);
      return start == nullptr ? std::vector<char>() : rig_.download(start, bytes_of(problem_, tensor));
    };
    Launch launch{rig_, problem_, operands, launches_++, fetch(Tensor::x), fetch(Tensor::w), fetch(Tensor::y)};
    for (const Tensor tensor : tensors_of(problem_)) {
      if (tensor >= Tensor::bias) launch.others[tensor] = fetch(tensor);
    }
    launch.convolve();
    fault_(launch);
    rig_.backend->copy(pointer_to(operands, output_of(problem_.pass)), launch.output().data(),
                       std::ssize(launch.output()));
    if (const auto own = launch.others.find(Tensor::statistics); own != launch.others.end())
      rig_.backend->copy(operands.statistics, own->second.data(), std::ssize(own->second));
  }

 private:
  Rig& rig_;
  Problem problem_;
  Fault fault_;
  mutable int launches_ = 0;
};

class PlantedFault : public testing::TestWithParam<std::optional<int>> {
 protected:
  void SetUp() override {
    if (GetParam()) {
      SKIP_WITHOUT_GPU();
    }
    rig_.emplace(GetParam());
  }

  std::string verdict_on(const Fault& fault, const std::string& text = "n2c16h6w5_k8r3s3_pad1") {
    const Problem problem = parse_problem(text).problem;
    return rig_->verify(problem, FaultyPlan(*rig_, problem, fault)).fault;
  }

  Rig& rig() { return rig_.value(); }

 private:
  std::optional<Rig> rig_;
};

TEST_P(PlantedFault, NoneIsFoundInACorrectPlan) {
  for (const char* dtype : enum_names(DataType{}))
    EXPECT_EQ(verdict_on([](Launch&) {}, std::string("n2c16h6w5_k8r3s3_pad1_") + dtype), "");
}

TEST_P(PlantedFault, NoneIsFoundWithEveryStep) {
  for (const char* text :
       {"n2c8h6w4_k8r3s3_pad1_pre:imageaffine+silu+up2hw_scale+bias+leakyrelu0.1+residual+imagestats_xof9_yof12",
        "n2c8h6w5_k4r3s3_fp64_nchw_dgrad_pre:affine_bias+residual+hardswish+stats_xof9_yof5_residualof10",
        "n2c8h6w5_k4r3s3_int8_tensorscale+scale+bias+residual+silu+outscale_xof9_yof5_residualof10",
        "n2c8h6w5_k4r3s3_fp8_out:fp16_scale+bias+relu+residual+imagestats_yof5"})
    EXPECT_EQ(verdict_on([](Launch&) {}, text), "");
}

TEST_P(PlantedFault, AWriteToTheChannelsBesideASlice) {
  EXPECT_EQ(verdict_on([](Launch& launch) { launch.put(8, 0); }, "n2c16h6w5_k8r3s3_yof9"),
            "wrote to the channels beside the output");
  EXPECT_EQ(verdict_on([](Launch& launch) { launch.put(9 * 12 - 1, 0); }, "n2c16h6w5_k8r3s3_nchw_yof9"),
            "wrote to the channels beside the output");
  EXPECT_EQ(verdict_on([](Launch& launch) { launch.write_byte(launch.operands.x, 33); }, "n2c16h6w5_k8r3s3_xof17"),
            "wrote to the channels beside the input");
}

TEST_P(PlantedFault, AStepThatIsNotTheProblems) {
  const auto instead = [&](const std::string& asked, const std::string& run) {
    const auto run_other = [&](Launch& launch) {
      launch.problem = parse_problem("n2c16h6w6_k8r3s3_pad1_" + run).problem;
      launch.convolve();
    };
    return verdict_on(run_other, "n2c16h6w6_k8r3s3_pad1_" + asked);
  };
  EXPECT_THAT(instead("relu+residual", "residual+relu"), HasSubstr("outputs failed"));
  EXPECT_THAT(instead("leakyrelu0.1", "leakyrelu0.11"), HasSubstr("outputs failed"));
  EXPECT_THAT(instead("scale+bias", "bias"), HasSubstr("outputs failed"));
  EXPECT_THAT(instead("fp32_gelutanh", "fp32_gelu"), HasSubstr("outputs failed"));
  EXPECT_THAT(instead("pre:imageaffine", "pre:affine"), HasSubstr("outputs failed"));
  EXPECT_THAT(instead("pre:silu", "pre:hardswish"), HasSubstr("outputs failed"));
  EXPECT_THAT(instead("imagestats", "stats"), HasSubstr("statistics are not those of the output"));
}

TEST_P(PlantedFault, AnEightBitOutputThatIsRoundedOrSaturatedOtherwise) {
  const auto converting = [&](const std::string& type, const std::function<double(double)>& convert) {
    const auto fault = [&](Launch& launch) {
      Launch wide = launch;
      wide.problem.output_dtype = DataType::fp32;
      wide.y.resize(4 * wide.y.size());
      wide.convolve();
      for (std::int64_t i = 0; i < launch.problem.y_elements(); ++i) launch.put(i, convert(wide.get(i)));
    };
    return verdict_on(fault, "n2c16h9w9_k16r3s3_pad1_tensorscale_" + type);
  };
  for (const char* type : {"int8", "fp8"}) EXPECT_EQ(converting(type, std::identity()), "");
  EXPECT_THAT(converting("int8", [](double x) { return std::round(x); }), HasSubstr("is not exact"));
  EXPECT_THAT(converting("int8", [](double x) { return std::max(x, -127.0); }), HasSubstr("on random values"));
  EXPECT_THAT(converting("int8", [](double x) { return x > 128 ? x - 256 : x; }), HasSubstr("on random values"));
  EXPECT_THAT(converting("fp8", [](double x) { return std::abs(x) > 464 ? NAN : x; }), HasSubstr("is NaN"));
  EXPECT_THAT(converting("fp8", [](double x) { return std::min(x, 240.0); }), HasSubstr("on random values"));
}

TEST_P(PlantedFault, AnEightBitSumThatIsALittleOff) {
  const auto on_random_values = [](double factor, double added) {
    return [=](Launch& launch) {
      if (launch.number > 0) launch.put(5, launch.get(5) * factor + added);
    };
  };
  EXPECT_THAT(verdict_on(on_random_values(1, 1), "n1c16h4w4_k8r3s3_int8_out:fp32"), HasSubstr("1 of 32 outputs"));
  EXPECT_EQ(verdict_on(on_random_values(1.01, 0), "n1c16h4w4_k8r3s3_fp8_out:fp32_scale"), "");
  EXPECT_THAT(verdict_on(on_random_values(1, 0.1), "n1c16h4w4_k8r3s3_fp8_out:fp32_scale"),
              HasSubstr("1 of 32 outputs"));
}

TEST_P(PlantedFault, AnEightBitScaleThatIsLeftOut) {
  for (const Tensor scale : {Tensor::tensor_scale, Tensor::residual_scale, Tensor::output_scale}) {
    const auto fault = [&](Launch& launch) {
      store_element(launch.others.at(scale).data(), 0, DataType::fp32, 1);
      launch.convolve();
    };
    EXPECT_THAT(verdict_on(fault, "n2c16h6w5_k8r3s3_int8_tensorscale+residual+outscale"), HasSubstr("outputs failed"));
  }
}

TEST_P(PlantedFault, AVarianceFromSumsOfSquares) {
  const auto sum_squares = [](Launch& launch) {
    const std::int64_t pixels = launch.problem.pixels();
    for (std::int64_t k = 0; k < launch.problem.k; ++k) {
      double sum = 0;
      double squares = 0;
      for (std::int64_t i = k; i < launch.problem.y_elements(); i += launch.problem.k) {
        sum += launch.get(i) / static_cast<double>(pixels);
        squares += launch.get(i) * launch.get(i) / static_cast<double>(pixels);
      }
      // Even with exact sums, which are rounded only once.
      const double mean = rounded_to(DataType::fp32, sum);
      store_element(launch.others[Tensor::statistics].data(), launch.problem.k + k, DataType::fp32,
                    rounded_to(DataType::fp32, squares) - mean * mean);
    }
  };
  for (const char* text : {"n2c16h6w5_k8r3s3_pad1_bias+stats", "n2c16h6w5_k8r1s1_stats"})
    EXPECT_THAT(verdict_on(sum_squares, text), testing::StartsWith("on values far from zero")) << text;
}

TEST_P(PlantedFault, OneDroppedTapOnOneBorderPixel) {
  const auto drop_first_tap_of_last_pixel = [](Launch& launch) {
    const Problem& problem = launch.problem;
    const auto bytes = element_bytes(problem.dtype);
    for (std::int64_t k = 0; k < problem.k; ++k)
      std::fill_n(launch.w.begin() + k * problem.depth() * bytes, problem.c * bytes, 0);
    const auto whole = launch.y;
    launch.convolve();
    std::copy(whole.begin(), whole.end() - problem.k * bytes, launch.y.begin());
  };
  // In the deep bf16 layer, the tap is one of 49; in the last, a single product of 121.
  for (const char* text : {"n2c16h6w5_k8r3s3_pad1", "n1c256h7w7_k8r7s7_pad3_bf16", "n1c1h12w12_k1r11s11_pad1_bf16",
                           "n2c16h6w5_k8r3s3_pad1_tf32"}) {
    EXPECT_THAT(verdict_on(drop_first_tap_of_last_pixel, text), HasSubstr("is not exact")) << text;
  }
  for (const char* text : {"n1c256h7w7_k8r7s7_pad3_bf16_bias+relu", "n2c16h6w5_k32r3s3_pad1_residual+relu6",
                           "n1c256h7w7_k8r7s7_pad3_bf16_gelu", "n2c16h6w5_k8r3s3_pad1_fp32_silu"}) {
    EXPECT_THAT(verdict_on(drop_first_tap_of_last_pixel, text), testing::StartsWith("on whole numbers")) << text;
  }
}

TEST_P(PlantedFault, OneElementOfTheOutputGradientLeftOut) {
  const auto leave_out = [](Launch& launch) {
    launch.put(launch.problem.y_elements() - 1, 0);
    launch.convolve();
  };
  EXPECT_THAT(verdict_on(leave_out, "n2c4d3h6w5_k8t2r3s3_stride1x2x1_dgrad"),
              HasSubstr("at n=1 c=0 d=1 h=2 w=2, is not exact"));
  EXPECT_THAT(verdict_on(leave_out, "n2c4h40w40_k8r3s3_nchw_fp32_wgrad"),
              HasSubstr("at k=7 c=0 r=0 s=0, is not exact"));
}

TEST_P(PlantedFault, APartOfTheEpilogueLeftOutOrSwapped) {
  const auto running = [&](const Epilogue& instead, const std::string& asked) {
    const auto swap = [&](Launch& launch) {
      launch.problem.epilogue = instead;
      launch.convolve();
    };
    return verdict_on(swap, "n2c16h6w5_k8r3s3_pad1_bf16_" + asked);
  };
  EXPECT_EQ(running({true, true, Activation::relu}, "bias+residual+relu"), "");
  EXPECT_NE(running({false, true, Activation::relu}, "bias+residual+relu"), "");
  EXPECT_NE(running({true, false, Activation::relu}, "bias+residual+relu"), "");
  EXPECT_NE(running({.activation = Activation::relu}, "relu6"), "");
  EXPECT_NE(running({.activation = Activation::relu}, "gelu"), "");
  EXPECT_NE(running({.activation = Activation::silu}, "gelu"), "");
}

TEST_P(PlantedFault, OneBitThatDiffersInOneRun) {
  const Problem problem = parse_problem("n2c16h6w5_k8r3s3").problem;
  const auto repeats = [&](int odd_run) {
    rig().arena.load(problem, 1);
    const FaultyPlan plan(rig(), problem, [&](Launch& launch) {
      launch.y[6] = static_cast<char>(launch.y[6] ^ (launch.number == odd_run ? 1 : 0));
    });
    return Verifier(*rig().backend, rig().arena).is_repeatable(plan, 5);
  };
  EXPECT_FALSE(repeats(4));
  EXPECT_TRUE(repeats(5));
}

TEST_P(PlantedFault, OneThatShowsOnlyBackwardsOrOnlyForwards) {
  for (const bool backwards : {false, true}) {
    const auto fault = [&](Launch& launch) {
      launch.put(7, launch.get(7) + (launch.operands.backwards == backwards ? 9 : 0));
    };
    EXPECT_THAT(verdict_on(fault), HasSubstr("1 of 480 outputs failed"));
  }
  const FaultyPlan plan(rig(), rig().arena.problem(), [](Launch& launch) {
    launch.y[6] = static_cast<char>(launch.y[6] ^ (launch.operands.backwards ? 1 : 0));
  });
  EXPECT_FALSE(Verifier(*rig().backend, rig().arena).is_repeatable(plan, 2));
}

TEST_P(PlantedFault, OneBitThatDiffersFromTheVerifiedRun) {
  for (const char* text : {"n2c16h6w5_k8r3s3", "n1c2h5w5_k3r3s3"}) {
    const Problem problem = parse_problem(text).problem;
    rig().arena.load(problem, 1);
    Verifier verifier(*rig().backend, rig().arena);
    const FaultyPlan plan(rig(), problem, [](Launch& /*launch*/) {});
    const std::optional<Bits> verified = verifier.verify(plan).fingerprint;
    ASSERT_TRUE(verified);
    EXPECT_TRUE(verifier.is_repeatable(plan, 2, verified)) << text;
    EXPECT_FALSE(verifier.is_repeatable(plan, 2, verified.value_or(0) + 1)) << text;
  }
}

TEST_P(PlantedFault, OneUnwrittenElement) {
  EXPECT_EQ(verdict_on([](Launch& launch) { launch.y.resize(launch.y.size() - 2); }),
            "on whole numbers, 1 of 480 outputs failed; the first, at n=1 k=7 p=5 q=4, was not written");
}

TEST_P(PlantedFault, OneElementUnwrittenOnlyTheSecondTime) {
  EXPECT_THAT(verdict_on([](Launch& launch) { launch.y.resize(launch.y.size() - (launch.number == 1 ? 2 : 0)); }),
              HasSubstr("was not written"));
}

TEST_P(PlantedFault, OneNanOrInfinity) {
  EXPECT_THAT(verdict_on([](Launch& launch) { launch.put(37, NAN); }, "n2c16h6w5_k8r3s3_pad1_nchw"),
              HasSubstr("n=0 k=1 p=1 q=2, is NaN"));
  EXPECT_THAT(verdict_on([](Launch& launch) { launch.put(0, INFINITY); }), HasSubstr("infinite"));
}

TEST_P(PlantedFault, OneByteWrittenOutOfPlace) {
  EXPECT_EQ(verdict_on([](Launch& l) { l.write_byte(l.operands.y, l.problem.y_bytes()); }),
            "wrote past the end of the output");
  EXPECT_EQ(verdict_on([](Launch& l) { l.write_byte(l.operands.y, -1); }), "wrote before the start of the output");
  EXPECT_EQ(verdict_on([](Launch& l) { l.write_byte(l.operands.workspace, 64); }),
            "wrote past the end of the workspace");
  EXPECT_EQ(verdict_on([](Launch& l) { l.write_byte(l.operands.x, 5); }), "changed the input");
  EXPECT_EQ(verdict_on([](Launch& l) { l.write_byte(l.operands.w, 5); }), "changed the filter");
  EXPECT_EQ(verdict_on([](Launch& l) { l.write_byte(l.operands.residual, 5); }, "n1c4h5w5_k4r3s3_residual"),
            "changed the residual");
  EXPECT_EQ(verdict_on([](Launch& l) { l.write_byte(l.operands.w, l.problem.w_bytes()); }, "n1c4h5w5_k4r3s3_wgrad"),
            "wrote past the end of the filter gradient");
}

TEST_P(PlantedFault, AReadPastTheInputThatIsMultipliedByZero) {
  const auto read_on = [](Launch& launch) {
    const auto beyond = launch.rig.download(static_cast<const char*>(launch.operands.x) + launch.problem.x_bytes(), 2);
    launch.put(0, launch.get(0) + 0 * load_element(beyond.data(), 0, DataType::fp16));
  };
  EXPECT_THAT(verdict_on(read_on), HasSubstr("is NaN"));
}

TEST_P(PlantedFault, AWorkspaceTakenToBeZeroOrFresh) {
  const auto add_workspace = [](Launch& launch) {
    launch.put(
        0, launch.get(0) + load_element(launch.rig.download(launch.operands.workspace, 2).data(), 0, DataType::fp16));
  };
  EXPECT_THAT(verdict_on(add_workspace), HasSubstr("is NaN"));
  const auto keep_the_first_filter = [](Launch& launch) {
    if (launch.number == 0) launch.rig.backend->copy(launch.operands.workspace, launch.w.data(), 64);
    launch.rig.backend->copy(launch.w.data(), launch.operands.workspace, 64);
    launch.convolve();
  };
  EXPECT_THAT(verdict_on(keep_the_first_filter), HasSubstr("on random values"));
}

TEST_P(PlantedFault, Tf32RoundingInStrictFp32) {
  const auto round_inputs = [](Launch& launch) {
    for (std::int64_t i = 0; i < launch.problem.x_elements(); ++i) {
      const auto bits =
          std::bit_cast<std::uint32_t>(static_cast<float>(load_element(launch.x.data(), i, DataType::fp32)));
      store_element(launch.x.data(), i, DataType::fp32, std::bit_cast<float>((bits + 0x1000) & ~0x1fffU));
    }
    launch.convolve();
  };
  EXPECT_THAT(verdict_on(round_inputs, "n2c64h6w5_k8r3s3_pad1_fp32"), HasSubstr("is over the bound"));
}

TEST(TimedRecording, MustDoTheWorkThatTheDirectLaunchDoes) {
  Rig rig({});
  const Problem problem = parse_problem("n1c4h5w5_k4r3s3").problem;
  const auto plan = make_cpu_direct_provider()->plan(problem, "loops");
  rig.arena.load(problem, 1);
  Verifier verifier(*rig.backend, rig.arena);
  EXPECT_EQ(verifier.verify(*plan, [&] { plan->launch(rig.arena.operands(0), nullptr); }).fault, "");
  EXPECT_THAT(verifier.verify(*plan, [] {}).fault, testing::StartsWith("as timed"));
  rig.arena.reference(0)[3] = 1e9;
  EXPECT_EQ(verifier.verify(*plan).fault, "") << "a spoilt reference is not the plan's fault";
}

INSTANTIATE_TEST_SUITE_P(Cpu, PlantedFault, testing::Values(std::nullopt));
INSTANTIATE_TEST_SUITE_P(Gpu, PlantedFault, testing::Values(0));

/// Writes what the reference of the sampled pixels says, and zeros elsewhere: right wherever the sample looks.
class SampleOnlyPlan : public Plan {
 public:
  SampleOnlyPlan(Rig& rig, std::int64_t spoilt, double value) : Plan({}), rig_(rig), spoilt_(spoilt), value_(value) {}

  void launch(const Operands& operands, CUstream_st* /*stream*/) const override {
    const Problem& problem = rig_.arena.problem();
    const PixelList pixels = rig_.arena.checked_pixels();
    const double* reference = rig_.arena.reference(launches_++);
    std::memset(operands.y, 0, static_cast<std::size_t>(problem.y_bytes()));
    for (std::int64_t i = 0; i < pixels.count; ++i)
      store_element(operands.y, pixels.listed[i], problem.dtype, reference[i]);
    if (spoilt_ >= 0) store_element(operands.y, spoilt_, problem.dtype, value_);
  }

 private:
  Rig& rig_;
  std::int64_t spoilt_;
  double value_;
  mutable int launches_ = 0;
};

TEST(SampledVerification, SaysSoAndStillFindsTheLastElementAndAnyNan) {
  Rig rig({});
  const Problem deep = parse_problem("n1c1h60w60_k1r41s41_pad170").problem;
  const Verdict clean = rig.verify(deep, SampleOnlyPlan(rig, -1, 0));
  EXPECT_EQ(clean.fault, "");
  ASSERT_EQ(clean.coverage, Coverage::sampled);
  const PixelList pixels = rig.arena.checked_pixels();
  std::int64_t unsampled = 0;
  while (pixels.listed[unsampled] == unsampled) ++unsampled;
  EXPECT_THAT(rig.verify(deep, SampleOnlyPlan(rig, deep.y_elements() - 1, 0.5)).fault, HasSubstr("is not exact"));
  EXPECT_THAT(rig.verify(deep, SampleOnlyPlan(rig, unsampled, NAN)).fault, HasSubstr("is NaN"));

  Problem whole = deep;
  whole.dtype = DataType::int8;
  EXPECT_EQ(rig.verify(whole, SampleOnlyPlan(rig, -1, 0)).fault, "");
  EXPECT_THAT(rig.verify(whole, SampleOnlyPlan(rig, unsampled, INT8_MIN)).fault, HasSubstr("was not written"));
}

}  // namespace
}  // namespace convtune
