#include "report/analysis/algorithm.hpp"

namespace convtune {

Algorithm algorithm_of(const Measurement& candidate) {
  if (is_im2col(candidate)) return Algorithm::gemm;
  if (candidate.provider == "cpu-direct") return Algorithm::direct;
  if (!candidate.provider.starts_with("cudnn")) return Algorithm::ours;
  // A legacy algorithm that was refused has no plan, only its name.
  const Numerics numerics = candidate.plan ? candidate.plan->numerics : Numerics::direct;
  const std::string& config = candidate.config;
  if (numerics == Numerics::winograd || config.starts_with("algo=winograd")) return Algorithm::winograd;
  if (numerics == Numerics::fft || config.starts_with("algo=fft")) return Algorithm::fft;
  if (config.starts_with("algo=gemm") || config.starts_with("matmul")) return Algorithm::gemm;
  return config.starts_with("algo=direct") ? Algorithm::direct : Algorithm::implicit_gemm;
}

std::string_view title_of(Algorithm algorithm) {
  constexpr std::array titles{"Ours", "Implicit GEMM", "GEMM", "Winograd", "FFT", "Direct"};
  return titles.at(static_cast<std::size_t>(algorithm));
}

bool is_im2col(const Measurement& candidate) { return candidate.provider.ends_with("im2col"); }

double im2col_traffic_bytes(const Problem& problem) {
  const double elements = static_cast<double>(problem.pixels()) * static_cast<double>(problem.depth() * problem.groups);
  return problem.traffic_bytes() + 2 * elements * element_bytes(problem.dtype);
}

}  // namespace convtune
