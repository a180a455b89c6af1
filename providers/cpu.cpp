#include "providers/cpu.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/config.hpp"
#include "core/element.hpp"
#include "core/error.hpp"
#include "core/tensors.hpp"

namespace convtune {
namespace {

using Index = std::int64_t;

/// Where a problem's elements lie.
class HostGeometry {
 public:
  explicit HostGeometry(const Problem& problem)
      : problem_(problem),
        x_(shape_of(problem, Tensor::x)),
        w_(shape_of(problem, Tensor::w)),
        y_(shape_of(problem, Tensor::y)) {}

  /// Calls visit(column, offset) for every input under one pixel's window, except padding. A column counts along one
  /// filter.
  template <class Visit>
  void for_window(Index pixel, Index group, Visit visit) const {
    for (Index tap = 0; tap < w_.positions(); ++tap) {
      const Index position = position_under(pixel % y_.positions(), tap);
      for (Index channel = 0; position >= 0 && channel < w_.channels; ++channel) {
        visit(w_.offset(problem_.layout, 0, channel, tap),
              x_.offset(problem_.layout, pixel / y_.positions(), group * w_.channels + channel, position));
      }
    }
  }

  Index y_offset(Index pixel, Index channel) const {
    return y_.offset(problem_.layout, pixel / y_.positions(), channel, pixel % y_.positions());
  }

 private:
  /// Negative in the padding.
  Index position_under(Index output, Index tap) const {
    Index position = 0;
    Index step = 1;
    for (const Axis* axis : {&problem_.w, &problem_.h, &problem_.d}) {
      const Index outputs = axis->output();
      const Index coordinate = output % outputs * axis->stride - axis->pad + tap % axis->taps * axis->dilation;
      if (coordinate < 0 || coordinate >= axis->size) return -1;
      position += coordinate * step;
      step *= axis->size;
      output /= outputs;
      tap /= axis->taps;
    }
    return position;
  }

  const Problem& problem_;
  TensorShape x_;
  TensorShape w_;
  TensorShape y_;
};

double activated(Activation activation, double value) {
  switch (activation) {
    case Activation::relu:
      return std::max(value, 0.0);
    case Activation::relu6:
      return std::clamp(value, 0.0, 6.0);
    case Activation::silu:
      return value / (1 + std::exp(-value));
    case Activation::gelu:
      return value / 2 * (1 + std::erf(value / std::numbers::sqrt2));
    default:
      return value;
  }
}

void store_output(const Problem& problem, const Operands& operands, Index offset, Index channel, double sum) {
  if (problem.epilogue.bias) sum += load_element(operands.bias, channel, problem.dtype);
  if (problem.epilogue.residual) sum += load_element(operands.residual, offset, problem.dtype);
  store_element(operands.y, offset, problem.dtype, activated(problem.epilogue.activation, sum));
}

class CpuDirectPlan : public Plan {
 public:
  explicit CpuDirectPlan(const Problem& problem) : Plan({.alignment_bytes = 8}), problem_(problem) {}

  void launch(const Operands& operands, CUstream_st* /*stream*/) const override {
    const HostGeometry geometry(problem_);
    const Index depth = problem_.depth();
    for (Index pixel = 0; pixel < problem_.pixels(); ++pixel) {
      for (Index channel = 0; channel < problem_.k; ++channel) {
        double sum = 0;
        geometry.for_window(pixel, channel / problem_.group_k(), [&](Index column, Index input) {
          sum += load_element(operands.x, input, problem_.dtype) *
                 load_element(operands.w, channel * depth + column, problem_.dtype);
        });
        store_output(problem_, operands, geometry.y_offset(pixel, channel), channel, sum);
      }
    }
  }

 private:
  Problem problem_;
};

/// Walks the forward pass's products, and adds each into the workspace, which holds the gradient as doubles.
class CpuGradientPlan : public Plan {
 public:
  explicit CpuGradientPlan(const Problem& problem)
      : Plan({.workspace_bytes = shape_of(problem, output_of(problem.pass)).elements() * 8, .alignment_bytes = 8}),
        problem_(problem) {}

  void launch(const Operands& operands, CUstream_st* /*stream*/) const override {
    const HostGeometry geometry(problem_);
    const Index depth = problem_.depth();
    const Index count = info().workspace_bytes / 8;
    auto* sums = static_cast<double*>(operands.workspace);
    std::fill_n(sums, count, 0.0);
    for (Index pixel = 0; pixel < problem_.pixels(); ++pixel) {
      for (Index channel = 0; channel < problem_.k; ++channel) {
        const double gradient = load_element(operands.y, geometry.y_offset(pixel, channel), problem_.dtype);
        geometry.for_window(pixel, channel / problem_.group_k(), [&](Index column, Index input) {
          const Index weight = channel * depth + column;
          if (problem_.pass == Pass::dgrad) {
            sums[input] += gradient * load_element(operands.w, weight, problem_.dtype);
          } else {
            sums[weight] += gradient * load_element(operands.x, input, problem_.dtype);
          }
        });
      }
    }
    void* output = pointer_to(operands, output_of(problem_.pass));
    for (Index i = 0; i < count; ++i) store_element(output, i, problem_.dtype, sums[i]);
  }

 private:
  Problem problem_;
};

struct CpuIm2colConfig {
  int block = 0;  ///< pixels unrolled at a time

  static constexpr auto settings() {
    return std::to_array<Setting<CpuIm2colConfig>>({{"block", &CpuIm2colConfig::block, 1, 4096}});
  }
};

/// The workspace holds, as doubles, one channel's sums and the block itself as [depth][pixel].
class CpuIm2colPlan : public Plan {
 public:
  CpuIm2colPlan(const Problem& problem, Index block)
      : Plan({.workspace_bytes = (problem.depth() + 1) * block * 8, .alignment_bytes = 8}),
        problem_(problem),
        block_(block) {}

  void launch(const Operands& operands, CUstream_st* /*stream*/) const override {
    for (Index first = 0; first < problem_.pixels(); first += block_) {
      for (Index group = 0; group < problem_.groups; ++group) {
        run_block(operands, first, std::min(block_, problem_.pixels() - first), group);
      }
    }
  }

 private:
  void run_block(const Operands& operands, Index first, Index pixels, Index group) const {
    const HostGeometry geometry(problem_);
    const Index depth = problem_.depth();
    auto* sums = static_cast<double*>(operands.workspace);
    double* unrolled = sums + pixels;
    std::fill_n(unrolled, depth * pixels, 0.0);
    for (Index i = 0; i < pixels; ++i) {
      geometry.for_window(first + i, group, [&](Index column, Index input) {
        unrolled[column * pixels + i] = load_element(operands.x, input, problem_.dtype);
      });
    }
    for (Index channel = group * problem_.group_k(); channel < (group + 1) * problem_.group_k(); ++channel) {
      std::fill_n(sums, pixels, 0.0);
      for (Index column = 0; column < depth; ++column) {
        const double weight = load_element(operands.w, channel * depth + column, problem_.dtype);
        for (Index i = 0; i < pixels; ++i) sums[i] += weight * unrolled[column * pixels + i];
      }
      for (Index i = 0; i < pixels; ++i)
        store_output(problem_, operands, geometry.y_offset(first + i, channel), channel, sums[i]);
    }
  }

  Problem problem_;
  Index block_;
};

class CpuDirectProvider : public Provider {
 public:
  ProviderInfo info() const override { return {.name = "cpu-direct", .versions = {{"cpu-direct", "1"}}}; }

  std::vector<Proposal> propose(const Problem& /*problem*/, Effort /*effort*/) override {
    return {{.config = "loops"}};
  }

  std::unique_ptr<Plan> plan(const Problem& problem, const std::string& config) override {
    if (config != "loops") throw Unsupported("bad configuration: expected loops");
    if (problem.pass != Pass::fwd) return std::make_unique<CpuGradientPlan>(problem);
    return std::make_unique<CpuDirectPlan>(problem);
  }
};

void require_forward(const Problem& problem) {
  if (problem.pass != Pass::fwd) throw Unsupported("takes only the forward pass");
}

class CpuIm2colProvider : public Provider {
 public:
  ProviderInfo info() const override { return {.name = "cpu-im2col", .versions = {{"cpu-im2col", "1"}}}; }

  std::vector<Proposal> propose(const Problem& problem, Effort effort) override {
    require_forward(problem);
    std::vector<Proposal> proposals{{.config = format_config(CpuIm2colConfig{64})}};
    for (const int block : {16, 256}) {
      if (effort != Effort::quick && problem.pixels() > std::min(block, 64))
        proposals.push_back({.config = format_config(CpuIm2colConfig{block})});
    }
    return proposals;
  }

  std::unique_ptr<Plan> plan(const Problem& problem, const std::string& config) override {
    require_forward(problem);
    return std::make_unique<CpuIm2colPlan>(
        problem, std::min<Index>(parse_config<CpuIm2colConfig>(config).block, problem.pixels()));
  }
};

}  // namespace

std::unique_ptr<Provider> make_cpu_direct_provider() { return std::make_unique<CpuDirectProvider>(); }
std::unique_ptr<Provider> make_cpu_im2col_provider() { return std::make_unique<CpuIm2colProvider>(); }

}  // namespace convtune
