#include "report/analysis/algorithm.hpp"

namespace convtune {

Algorithm algorithm_of(const Measurement& candidate) {
  if (is_im2col(candidate)) return Algorithm::gemm;
  if (candidate.provider == "cpu-direct") return Algorithm::direct;
  if (!candidate.provider.starts_with("cudnn")) return Algorithm::ours;
  // A legacy algorithm that was refused has no plan, only its name.
  const Numerics numerics = candidate.plan ? candidate.plan->numerics : Numerics::direct;
  const auto has = [&](std::string_view setting) { return candidate.config.find(setting) != std::string::npos; };
  if (numerics == Numerics::winograd || has("algo=winograd")) return Algorithm::winograd;
  if (numerics == Numerics::fft || has("algo=fft")) return Algorithm::fft;
  if (has("algo=gemm") || has("matmul")) return Algorithm::gemm;
  return has("algo=direct") ? Algorithm::direct : Algorithm::implicit_gemm;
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
