#include "cache/cudnn_choice.hpp"

#include <cudnn.h>
#include <gtest/gtest.h>

#include "providers/cudnn/library.hpp"

namespace convtune {
namespace {

int algorithm_named(const std::string& name, Pass pass) {
  return parse_legacy_setting("algo=" + name + " math=fma", pass).value_or(LegacySetting{-1}).algorithm;
}

TEST(CudnnChoice, NamesGiveTheValuesOfCudnnsEnums) {
  EXPECT_EQ(algorithm_named("implicit_precomp_gemm", Pass::fwd), CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM);
  EXPECT_EQ(algorithm_named("winograd_nonfused", Pass::fwd), CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED);
  EXPECT_EQ(algorithm_named("fft_tiling", Pass::fwd), CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING);
  EXPECT_EQ(algorithm_named("fft_tiling", Pass::dgrad), CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING);
  EXPECT_EQ(algorithm_named("fft_tiling", Pass::wgrad), CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT_TILING);
  EXPECT_EQ(algorithm_named("algo_3", Pass::wgrad), CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3);
  EXPECT_EQ(algorithm_named("algo_3", Pass::dgrad), -1);
  EXPECT_EQ(parse_legacy_setting("algo=gemm math=tensor_op_allow_conversion", Pass::fwd),
            (LegacySetting{CUDNN_CONVOLUTION_FWD_ALGO_GEMM, CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION}));
  EXPECT_EQ(cudnn_version_number(cudnn_version()), cudnnGetVersion());
}

TEST(CudnnChoice, OnlyWholeKnownFormsAreRead) {
  EXPECT_EQ(parse_graph_setting("matmul engine=3 knobs=2:-1,14:4"), (GraphSetting{true, 3, {{2, -1}, {14, 4}}}));
  for (const char* config : {"", "matmul ", "engine=", "engine=-1", "engine=1;", "engine=1 knobs=", "engine=1 knobs=2",
                             "engine=1 knobs=2:3,", "engine=1 knobs=2:3 more", "engine=1 split=2", "chunk=2 engine=1",
                             "algo=gemm", "algo=gemm math=", "algo=gemm math=fma more", "unfused algo=gemm math=fma"}) {
    EXPECT_FALSE(parse_graph_setting(config) || parse_legacy_setting(config, Pass::fwd)) << config;
  }
}

}  // namespace
}  // namespace convtune
