#include "kernels/im2col/im2col.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "kernels/blas.hpp"
#include "kernels/kernel.hpp"
#include "kernels/source.hpp"

namespace convtune {
namespace {

constexpr const char* kIm2colConfig = "unroll+cublas";

double matrix_bytes(const Problem& problem) {
  return static_cast<double>(problem.pixels()) * static_cast<double>(problem.depth() * problem.groups) *
         element_bytes(problem.dtype);
}

PlanInfo im2col_info(const Problem& problem, bool any_size) {
  // The im2col matrix is written once and read once.
  const double traffic_bytes = problem.traffic_bytes() + 2 * matrix_bytes(problem);
  return {.workspace_bytes = static_cast<std::int64_t>(matrix_bytes(problem)),
          .numerics = direct_numerics(problem.dtype),
          .notes = fmt::format("moves {}, {:.1f} times the problem's own bytes", format_bytes(traffic_bytes),
                               traffic_bytes / problem.traffic_bytes()),
          .any_size = any_size};
}

class Im2colPlan : public Plan {
 public:
  Im2colPlan(const Problem& problem, bool any_size, std::shared_ptr<const Kernel> unroll, const Blas& blas)
      : Plan(im2col_info(problem, any_size)),
        problem_(problem),
        sizes_(kernel_sizes(problem)),
        unroll_(std::move(unroll)),
        blas_(blas) {}

  void launch(const Operands& operands, cudaStream_t stream) const override {
    constexpr int threads = 256;
    const std::int64_t elements = info().workspace_bytes / element_bytes(problem_.dtype);
    const auto blocks = static_cast<unsigned>(std::min<std::int64_t>(ceil_div(elements, threads), 1 << 16));
    unroll_->launch({.grid = blocks, .threads = threads}, stream, operands.x, operands.workspace, sizes_);
    if (problem_.layout == Layout::nhwc) {
      multiply_channels_last(operands, stream);
    } else {
      multiply_channels_first(operands, stream);
    }
  }

 private:
  void multiply_channels_last(const Operands& operands, cudaStream_t stream) const {
    const auto depth = problem_.depth();
    blas_.multiply({.type = problem_.dtype,
                    .m = problem_.group_k(),
                    .n = problem_.pixels(),
                    .k = depth,
                    .batch = problem_.groups,
                    .a = {operands.w, depth, problem_.group_k() * depth, true},
                    .b = {operands.workspace, depth, problem_.pixels() * depth},
                    .c = {operands.y, problem_.k, problem_.group_k()}},
                   stream);
  }

  /// There is one product for each image and group. A call takes all of the more numerous, for one of the others.
  void multiply_channels_first(const Operands& operands, cudaStream_t stream) const {
    const auto depth = problem_.depth();
    const auto pixels = problem_.p() * problem_.q();
    const bool by_image = problem_.n < problem_.groups;
    for (std::int64_t call = 0; call < std::min(problem_.n, problem_.groups); ++call) {
      const auto matrix = [&](const void* data, std::int64_t leading, std::int64_t image_stride,
                              std::int64_t group_stride) {
        const auto offset = call * (by_image ? image_stride : group_stride) * element_bytes(problem_.dtype);
        return Gemm::Matrix{static_cast<const char*>(data) + offset, leading, by_image ? group_stride : image_stride};
      };
      blas_.multiply({.type = problem_.dtype,
                      .m = pixels,
                      .n = problem_.group_k(),
                      .k = depth,
                      .batch = std::max(problem_.n, problem_.groups),
                      .a = matrix(operands.workspace, pixels, problem_.groups * depth * pixels, depth * pixels),
                      .b = matrix(operands.w, depth, 0, problem_.group_k() * depth),
                      .c = matrix(operands.y, pixels, problem_.k * pixels, problem_.group_k() * pixels)},
                     stream);
    }
  }

  Problem problem_;
  KernelSizes sizes_;
  std::shared_ptr<const Kernel> unroll_;
  const Blas& blas_;
};

class Im2colFamily : public KernelFamily {
 public:
  Im2colFamily(const Device& device, Compiler& compiler) : KernelFamily("im2col", 1, device, compiler) {}

  ProviderInfo info() const override { return with_cublas_version(outline()); }

  ProviderInfo outline() const override {
    ProviderInfo info = KernelFamily::info();
    info.versions["cublas"] = "";
    return info;
  }

  std::vector<std::string> rank(const Problem& problem, std::size_t /*count*/) const override {
    if (const auto obstacle = find_pass_or_rank_obstacle(problem)) throw Unsupported(*obstacle);
    require_wide_type(problem);
    require_fusable(problem);
    if (problem.epilogue != Epilogue{}) throw Unsupported("fuses no epilogue");
    if (problem.slices.y != 0) throw Unsupported("writes no slice");
    if (matrix_bytes(problem) > static_cast<double>(device().memory_bytes)) {
      throw Unsupported(
          fmt::format("the im2col matrix takes {}, more than the GPU has", format_bytes(matrix_bytes(problem))));
    }
    return {kIm2colConfig};
  }

  std::string source(const Problem& problem, const std::string& config) const override {
    const bool any_size = is_for_any_size(config);
    if (config != rank(problem, 1).front() + std::string(any_size ? kAnySizeSetting : ""))
      throw Unsupported(fmt::format("bad configuration: expected {}", kIm2colConfig));
    return shape_definition(problem, any_size) + include_line("kernels/im2col/im2col.cuh");
  }

 protected:
  std::size_t first_round_size(const Problem& /*problem*/, Effort /*effort*/) const override { return 1; }

  std::unique_ptr<Plan> make_plan(const Problem& problem, const std::string& config,
                                  const std::string& source) override {
    if (!blas_) blas_ = std::make_unique<Blas>();
    return std::make_unique<Im2colPlan>(problem, is_for_any_size(config), compiler().kernel(source), *blas_);
  }

 private:
  std::unique_ptr<Blas> blas_;
};

}  // namespace

std::unique_ptr<KernelFamily> make_im2col_family(const Device& device, Compiler& compiler) {
  return std::make_unique<Im2colFamily>(device, compiler);
}

}  // namespace convtune
