// What fp8 and int8 need of NVRTC and cuDNN. The emulator runs their kernels.
#include <gmock/gmock.h>

#include "kernels/steps/pointwise.hpp"
#include "providers/cudnn/legacy_calls.hpp"
#include "providers/cudnn/operation.hpp"
#include "support/compiles.hpp"
#include "support/eight_bit_cases.hpp"

namespace convtune {
namespace {

/// The families that take the type. Their kernels must compile, and on the oldest cards that need them, the helpers.
std::set<std::string> compiled_families(int capability, const std::string& type) {
  const Problem problem =
      parse_problem("n2c256h9w9_k128r3s3_" + type + "_tensorscale+scale+bias+residual+relu+outscale").problem;
  Compiler compiler(capability, {}, bench_sources());
  std::vector<std::string> sources;
  if (capability < 80) add_verifier_sources(sources, problem.dtype);
  if (type == "fp8" ? capability == 89 : capability <= 80)
    sources.push_back(PointwiseStep::source(problem, PointwiseStep::Kind::epilogue));
  std::set<std::string> names;
  for (const auto& family : make_families(imagined_gpu(capability), compiler)) {
    error_of<Unsupported>([&] {
      sources.push_back(family->source(problem, family->rank(problem, 1).at(0)));
      names.insert(family->info().name);
    });
  }
  expect_all_to_compile(compiler, sources);
  return names;
}

TEST(EightBits, CompileWhereTheCardHasThem) {
  for (const auto& [type, least_capability] : {std::pair{"int8", 80}, std::pair{"fp8", 89}}) {
    for (const int capability : {std::max(nvrtc_capabilities().front(), 70), 80, 89, 90}) {
      std::set<std::string> expected;
      if (capability >= least_capability) expected.insert("tiled");
      if (capability == 90) expected.insert("hopper");
      EXPECT_EQ(compiled_families(capability, type), expected) << type << " on " << capability;
    }
  }
}

TEST(EightBits, MakeGraphsOfCudnnsWithEveryStep) {
  AwkwardProblems problems(7, 1e10);
  RandomValues random(8);
  for (int i = 0; i < 100; ++i) {
    Problem problem = random.in_eight_bits(problems.next_of_any_kind());
    problem.epilogue.statistics = Per::none;
    const auto count_engines = [&] {
      EXPECT_GT(Operation(problem, GraphForm::convolution, nullptr).engine_count(), 0);
    };
    EXPECT_EQ(error_of<Unsupported>(count_engines), "(no error)") << to_text(problem);
  }
}

TEST(EightBits, AreSummedFastByCudnnOnlyAsDeepAsByUs) {
  const auto refusal = [](const char* text) {
    return error_of<Unsupported>([&] { Operation(parse_problem(text).problem, GraphForm::fast, nullptr); });
  };
  EXPECT_EQ(refusal("n1c128h8w8_k64r3s3_fp8_scale"), "(no error)");
  EXPECT_THAT(refusal("n1c144h8w8_k64r3s3_fp8_scale"), testing::HasSubstr("up to 1152 products"));
  EXPECT_THAT(refusal("n1c128h8w8_k64r3s3_int8"), testing::HasSubstr("only an fp8 sum"));
  EXPECT_EQ(parse_engine_config("fast engine=3 knobs=2:1").engine.form, GraphForm::fast);
  EXPECT_THROW(parse_engine_config("convolution engine=3"), Unsupported);
}

TEST(EightBits, ReachTheLegacyApiOnlyAsInt8WithoutScales) {
  const auto refusal = [](const std::string& kind) {
    return error_of<Unsupported>(
        [&] { LegacyCalls(parse_problem("n1c32h8w8_k64r3s3_" + kind).problem, CUDNN_TENSOR_OP_MATH); });
  };
  for (const char* kind : {"int8", "int8_bias+relu", "int8_out:fp32_bias+residual"})
    EXPECT_EQ(refusal(kind), "(no error)");
  for (const char* kind : {"int8_bias+residual", "int8_tensorscale+bias", "int8_bias+outscale"})
    EXPECT_THAT(refusal(kind), testing::HasSubstr("no scale"));
  EXPECT_EQ(refusal("fp8"), "the legacy API has no fp8");
}

/// cuDNN and our reference were written apart, so their agreement vouches for the scales, rounding and saturation.
TEST(GpuCudnn, SomeChoiceMatchesTheReferenceInEightBits) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.device.capability < 90) GTEST_SKIP() << "needs compute capability 9.0";
  const auto cudnn = take_named(make_providers(rig.device, rig.compiler), "cudnn-graph");
  for (const std::string kind : {"int8_bias+relu", "int8_scale+bias+relu", "fp8_out:bf16_scale+bias",
                                 "fp8_tensorscale+bias+residual+relu+outscale"}) {
    const Problem problem = parse_problem("n2c64h14w14_k64r3s3_pad1_" + kind).problem;
    const auto passes = [&](const Proposal& proposal) {
      std::string fault = "not run";
      error_of<Unsupported>([&] { fault = rig.verify(problem, *cudnn->plan(problem, proposal.config)).fault; });
      return fault.empty();
    };
    EXPECT_TRUE(std::ranges::any_of(cudnn->propose(problem, Effort::normal), passes)) << kind;
  }
}

}  // namespace
}  // namespace convtune
