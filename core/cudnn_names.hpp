// The legacy API's algorithms and math types, as a configuration spells them. Each list is in the order of cuDNN's
// enum.
#pragma once

#include <array>
#include <span>

#include "core/problem.hpp"

namespace convtune {

inline constexpr std::array kForwardAlgorithms{
    "implicit_gemm", "implicit_precomp_gemm", "gemm", "direct", "fft", "fft_tiling", "winograd", "winograd_nonfused"};
inline constexpr std::array kDataAlgorithms{"algo_0", "algo_1", "fft", "fft_tiling", "winograd", "winograd_nonfused"};
inline constexpr std::array kFilterAlgorithms{"algo_0",    "algo_1", "fft", "algo_3", "winograd", "winograd_nonfused",
                                              "fft_tiling"};
inline constexpr std::array kMathNames{"default", "tensor_op", "tensor_op_allow_conversion", "fma"};

inline std::span<const char* const> legacy_algorithm_names(Pass pass) {
  if (pass == Pass::fwd) return kForwardAlgorithms;
  if (pass == Pass::dgrad) return kDataAlgorithms;
  return kFilterAlgorithms;
}

}  // namespace convtune
