// The operators, called as MindSpore calls them. tests/integrations has them in MindSpore itself.
#include <gmock/gmock.h>

#include "core/problem_text.hpp"
#include "core/tensors.hpp"
#include "operators.hpp"
#include "providers/detours/parts.hpp"
#include "support/gpu.hpp"
#include "support/rig.hpp"

namespace convtune {
namespace {

class MindSporeCall {
 public:
  MindSporeCall(const Problem& problem, int device) : problem_(problem) {
    for (const Tensor tensor : {Tensor::x, Tensor::w, Tensor::y})
      shapes.push_back(shape_of(problem, tensor).sizes(false));
    std::int64_t layer = 0;
    std::vector<std::int64_t> y(4);
    const char* description = nullptr;
    EXPECT_EQ(convtune_mindspore_add_layer(nullptr, device, "pad1x0_stride2", &layer), 0);
    EXPECT_EQ(convtune_mindspore_plan(layer, static_cast<int>(problem.pass), shapes[0].data(), shapes[1].data(),
                                      "float32", y.data(), &workspace_bytes, &description),
              0);
    EXPECT_EQ(y, shapes[2]);
    shapes.insert(shapes.begin() + 2, {layer});
    if (problem.pass != Pass::fwd) shapes.push_back(shapes.at(problem.pass == Pass::dgrad ? 0 : 1));
    shapes.push_back({workspace_bytes});
  }

  /// The error; empty if there is none.
  std::string operator()(const Operands& operands, void* stream) {
    std::vector<void*> data{operands.x, operands.w, nullptr, operands.y, operands.workspace};
    if (problem_.pass != Pass::fwd) data.insert(data.end() - 1, pointer_to(operands, output_of(problem_.pass)));
    std::vector<int> ranks;
    std::vector<std::int64_t*> sizes;
    std::vector<const char*> dtypes;
    for (auto& shape : shapes) {
      ranks.push_back(static_cast<int>(shape.size()));
      sizes.push_back(shape.data());
      dtypes.push_back(shape.size() == 1 ? "uint8" : "float32");
    }
    const auto call =
        std::array{convtune_mindspore_forward, convtune_mindspore_data_gradient, convtune_mindspore_filter_gradient}.at(
            static_cast<std::size_t>(problem_.pass));
    const int status =
        call(static_cast<int>(data.size()), data.data(), ranks.data(), sizes.data(), dtypes.data(), stream, nullptr);
    return status == 0 ? "" : convtune_mindspore_last_error();
  }

  std::vector<std::vector<std::int64_t>> shapes;
  std::int64_t workspace_bytes = 0;

 private:
  Problem problem_;
};

void expect_mindspore_calls_to_verify(std::optional<int> gpu) {
  Rig rig(gpu);
  for (const std::string pass : {"fwd", "dgrad", "wgrad"}) {
    const Problem problem = parse_problem("n2c4h9w8_k6r3s2_pad1x0_stride2_g2_fp32_nchw_" + pass).problem;
    MindSporeCall call(problem, gpu.value_or(CONVTUNE_DEVICE_CPU));
    const CompoundPlan plan(
        {.workspace_bytes = call.workspace_bytes},
        [&](const Operands& operands, cudaStream_t stream) { EXPECT_EQ(call(operands, stream), ""); });
    EXPECT_EQ(rig.verify(problem, plan).fault, "") << pass;

    const Operands operands = rig.arena.operands(0);
    EXPECT_THAT(call(operands, gpu ? nullptr : &rig), testing::HasSubstr("another device target"));
    ++call.shapes[3][2];
    EXPECT_THAT(call(operands, rig.backend->stream()), testing::HasSubstr("wrong shape"));
    call.shapes[2][0] = 1000;
    EXPECT_THAT(call(operands, rig.backend->stream()), testing::HasSubstr("no such layer"));
  }
}

TEST(MindSpore, RefusesStepsAndSlicesInAGeometry) {
  for (const char* geometry : {"pad1_relu", "pre:up2hw", "yof8"}) {
    std::int64_t layer = 0;
    EXPECT_NE(convtune_mindspore_add_layer(nullptr, CONVTUNE_DEVICE_CPU, geometry, &layer), 0);
    EXPECT_THAT(convtune_mindspore_last_error(), testing::HasSubstr("only the parts pad"));
  }
}

TEST(MindSpore, OperatorsMatchTheReferenceOnHostPointers) { expect_mindspore_calls_to_verify({}); }

TEST(MindSporeGpu, OperatorsMatchTheReferenceOnDevicePointers) {
  SKIP_WITHOUT_GPU();
  expect_mindspore_calls_to_verify(0);
}

}  // namespace
}  // namespace convtune
