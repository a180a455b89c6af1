#include "providers/cudnn/errata.hpp"

#include <gmock/gmock.h>

#include "core/files.hpp"
#include "core/problem_text.hpp"
#include "providers/cudnn/graph.hpp"
#include "providers/cudnn/legacy.hpp"
#include "providers/cudnn/library.hpp"
#include "support/gpu.hpp"
#include "support/scratch.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

using testing::HasSubstr;

bool is_listed(std::span<const Erratum> errata, const std::string& problem, const char* config,
               CudnnPlatform platform = {91900, 90}) {
  return find_erratum(errata, parse_problem(problem).problem, parse_engine_config(config), platform) != nullptr;
}

std::vector<Erratum> one_rule(const std::string& fields) {
  return parse_errata(R"({"version": 1, "rules": [{"engine": 7, )" + fields + "}]}");
}

/// Names an errata file for as long as it lives.
class ErrataFile {
 public:
  explicit ErrataFile(const std::string& text) {
    replace_file(folder_ / "errata.json", text);
    setenv("CUDNN_ERRATA_JSON_FILE", (folder_ / "errata.json").c_str(), 1);
  }
  ErrataFile(const ErrataFile&) = delete;
  ErrataFile& operator=(const ErrataFile&) = delete;
  ~ErrataFile() { unsetenv("CUDNN_ERRATA_JSON_FILE"); }

 private:
  Scratch folder_;
};

TEST(Errata, AreKnownByPassRankVersionAndGpu) {
  const std::string flat = "n1c8h8w8_k8r3s3";
  const std::string volume = "n1c8d8h8w8_k8t3r3s3";
  EXPECT_TRUE(is_listed(known_errata(), volume + "_dgrad", "engine=23 knobs=2:1"));
  EXPECT_FALSE(is_listed(known_errata(), flat + "_dgrad", "engine=23"));
  EXPECT_FALSE(is_listed(known_errata(), volume + "_dgrad_bias", "engine=23"));
  EXPECT_FALSE(is_listed(known_errata(), volume + "_dgrad", "matmul engine=23"));
  EXPECT_FALSE(is_listed(known_errata(), volume, "engine=23", {90701, 90}));
  EXPECT_TRUE(is_listed(known_errata(), volume, "engine=23", {91400, 90}));
  EXPECT_FALSE(is_listed(known_errata(), volume, "engine=23", {91500, 90}));
  EXPECT_TRUE(is_listed(known_errata(), flat + "_wgrad", "engine=63", {92400, 120}));
  EXPECT_FALSE(is_listed(known_errata(), flat + "_wgrad", "engine=63", {92400, 90}));
}

TEST(Errata, OfAFileMatchKnobsShapesAndFusions) {
  const std::string layer = "n2c8h9w10_k16r3s1";
  const auto by_knob = one_rule(R"("operation": "ConvFwd", "knob": ["k2=4", "k3=0"], "cudnn_version_end": -1)");
  EXPECT_TRUE(is_listed(by_knob, layer, "engine=7 knobs=2:4,3:0,5:1"));
  EXPECT_FALSE(is_listed(by_knob, layer, "engine=7 knobs=2:41,3:0"));
  EXPECT_FALSE(is_listed(by_knob, layer, "engine=70 knobs=2:4,3:0"));
  for (const std::string shape :
       {R"("shape_format": "NCHW", "input_shape": [-1, 8, 9, 10])",
        R"("shape_format": "NHWC", "input_shape": [2, 9, -1, 8])", R"("filter_shape": [-1, 8, 3, 1])"}) {
    const auto by_shape = one_rule(R"("operation": "ConvBwdFilter", )" + shape);
    EXPECT_TRUE(is_listed(by_shape, layer + "_wgrad", "engine=7")) << shape;
    EXPECT_FALSE(is_listed(by_shape, "n2c9h8w10_k16r3s1_wgrad", "engine=7")) << shape;
  }
  const auto fused = one_rule(R"("operation": "ConvFwd_ADD_ADD")");
  EXPECT_TRUE(is_listed(fused, layer + "_bias+residual", "engine=7"));
  EXPECT_FALSE(is_listed(fused, layer, "engine=7"));
}

TEST(Errata, AreReadFromTheNamedFileOrRefusedWithTheCause) {
  const std::string rule = R"({"rules": [{"operation": "ConvFwd", "engine": 1)";
  for (const std::string& good : {rule + "}]}", "\xEF\xBB\xBF" + rule + "}]}\r\n"}) {
    const ErrataFile file(good);
    EXPECT_EQ(users_errata().size(), 1);
  }
  for (const auto& [bad, cause] : std::map<std::string, std::string>{
           {"", "no errata file"},
           {"{}", "'rules' not found"},
           {rule + R"(, "knob": ["2"]}]})", "not like 'k2=4'"},
           {rule + R"(, "input_shape": [1, 2, 3, 4]}]})", "'shape_format' not found"},
           {rule + R"(, "shape_format": "NHWC", "input_shape": [1]}]})", "four sizes"}}) {
    const ErrataFile file(bad);
    EXPECT_THAT(error_of<MachineError>(users_errata), testing::AllOf(HasSubstr("errata.json"), HasSubstr(cause)));
  }
  EXPECT_TRUE(users_errata().empty());
}

TEST(EngineDoubt, IsOfSumsInLowerPrecisionAndOfKnownErrata) {
  const Problem problem = parse_problem("n1c8d8h8w8_k8t3r3s3_dgrad").problem;
  const auto doubt = [&](const char* config, const EngineTraits& traits) {
    return doubt_about(problem, parse_engine_config(config), traits, {91900, 90});
  };
  EXPECT_EQ(doubt("engine=1", {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE}}), "");
  EXPECT_THAT(doubt("engine=1", {{CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION}}), HasSubstr("less than fp32"));
  EXPECT_THAT(doubt("engine=23", {}), HasSubstr("numerical errors"));
}

TEST(CudnnHandlePool, LendsEachHandleToOneBorrowerAtATime) {
  CudnnHandlePool pool;
  auto first = pool.borrow();
  const auto second = pool.borrow();
  EXPECT_NE(first.get(), second.get());
  const CudnnHandle* returned = first.get();
  first.reset();
  EXPECT_EQ(pool.borrow().get(), returned);
}

TEST(GpuErrata, OfAFileKeepAnEngineFromBeingSuggestedOrPlanned) {
  SKIP_WITHOUT_GPU();
  const Problem problem = parse_problem("n2c32h8w8_k32r3s3_pad1").problem;
  const auto legacy = make_cudnn_legacy_provider();
  const std::string old = legacy->propose(problem, Effort::quick).at(0).config;
  EXPECT_EQ(legacy->caveats(problem, old).doubt, "");
  const std::string first = make_cudnn_graph_provider(0)->propose(problem, Effort::quick).at(0).config;
  const ErrataFile file(R"({"rules": [{"rule_id": "mine", "operation": "ConvFwd", "engine": )" +
                        std::to_string(parse_engine_config(first).engine.index) + "}]}");
  const auto graph = make_cudnn_graph_provider(0);
  EXPECT_TRUE(graph->propose(problem, Effort::quick).at(0).roles.empty());
  EXPECT_THAT(error_of<Unsupported>([&] { graph->plan(problem, first); }), HasSubstr("the rule 'mine'"));
  EXPECT_THAT(make_cudnn_legacy_provider()->caveats(problem, old).doubt, HasSubstr("CUDNN_ERRATA_JSON_FILE"));
}

}  // namespace
}  // namespace convtune
