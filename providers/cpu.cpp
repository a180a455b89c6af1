#include "providers/cpu.hpp"

#include <algorithm>

#include "core/config.hpp"
#include "core/element.hpp"
#include "core/error.hpp"
#include "core/tensors.hpp"
#include "providers/cpu_steps.hpp"

namespace convtune {
namespace {

using Index = std::int64_t;

/// Which positions of `x` and `y` a filter's taps join.
class HostGeometry {
 public:
  explicit HostGeometry(const Problem& problem)
      : problem_(problem), w_(shape_of(problem, Tensor::w)), y_positions_(problem.pixels() / problem.n) {}

  Index taps() const { return w_.positions(); }
  Index y_positions() const { return y_positions_; }

  /// Calls visit(column, place) for every input under one pixel's window, except padding. A column counts along one
  /// filter.
  template <class Visit>
  void for_window(Index pixel, Index group, Visit visit) const {
    for (Index tap = 0; tap < taps(); ++tap) {
      const Index position = position_under(pixel % y_positions_, tap);
      for (Index channel = 0; position >= 0 && channel < w_.channels; ++channel) {
        visit(w_.offset(problem_.layout, 0, channel, tap),
              HostPlace{pixel / y_positions_, group * w_.channels + channel, position});
      }
    }
  }

  HostPlace y_place(Index pixel, Index channel) const { return {pixel / y_positions_, channel, pixel % y_positions_}; }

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

  /// The output whose window has that tap on an input position. Negative if there is none.
  Index position_over(Index input, Index tap) const {
    Index position = 0;
    Index step = 1;
    for (const Axis* axis : {&problem_.w, &problem_.h, &problem_.d}) {
      const Index start = input % axis->size + axis->pad - tap % axis->taps * axis->dilation;
      if (start < 0 || start % axis->stride != 0 || start / axis->stride >= axis->output()) return -1;
      position += start / axis->stride * step;
      step *= axis->output();
      input /= axis->size;
      tap /= axis->taps;
    }
    return position;
  }

 private:
  const Problem& problem_;
  TensorShape w_;
  Index y_positions_;
};

/// Each element of the pass's output, as the sum that defines it.
class CpuDirectPlan : public Plan {
 public:
  explicit CpuDirectPlan(const Problem& problem) : Plan({.alignment_bytes = 8, .any_size = true}), problem_(problem) {}

  void launch(const Operands& operands, CUstream_st* /*stream*/) const override {
    const HostTensors tensors(problem_, operands);
    const HostGeometry geometry(problem_);
    const TensorShape output = shape_of(problem_, output_of(problem_.pass));
    const auto sum =
        std::array{&CpuDirectPlan::forward_sum, &CpuDirectPlan::data_gradient_sum, &CpuDirectPlan::filter_gradient_sum}
            .at(static_cast<std::size_t>(problem_.pass));
    for (Index pixel = 0; pixel < output.pixels(); ++pixel) {
      for (Index channel = 0; channel < output.channels; ++channel) {
        const HostPlace place{pixel / output.positions(), channel, pixel % output.positions()};
        tensors.finish(place, (this->*sum)(tensors, geometry, place));
      }
    }
    tensors.write_statistics();
  }

 private:
  double forward_sum(const HostTensors& tensors, const HostGeometry& geometry, const HostPlace& y) const {
    const Index channels = problem_.group_c();
    const Index first = y.channel / problem_.group_k() * channels;
    double sum = 0;
    for (Index tap = 0; tap < geometry.taps(); ++tap) {
      const Index position = geometry.position_under(y.position, tap);
      for (Index c = 0; position >= 0 && c < channels; ++c)
        sum += tensors.input({y.outer, first + c, position}) * tensors.load(Tensor::w, {y.channel, c, tap});
    }
    return sum;
  }

  double data_gradient_sum(const HostTensors& tensors, const HostGeometry& geometry, const HostPlace& x) const {
    const Index filters = problem_.group_k();
    const Index first = x.channel / problem_.group_c() * filters;
    const Index c = x.channel % problem_.group_c();
    double sum = 0;
    for (Index tap = 0; tap < geometry.taps(); ++tap) {
      const Index position = geometry.position_over(x.position, tap);
      for (Index k = first; position >= 0 && k < first + filters; ++k)
        sum += tensors.input({x.outer, k, position}) * tensors.load(Tensor::w, {k, c, tap});
    }
    return sum;
  }

  double filter_gradient_sum(const HostTensors& tensors, const HostGeometry& geometry, const HostPlace& w) const {
    const Index c = w.outer / problem_.group_k() * problem_.group_c() + w.channel;
    double sum = 0;
    for (Index output = 0; output < geometry.y_positions(); ++output) {
      const Index position = geometry.position_under(output, w.position);
      for (Index n = 0; position >= 0 && n < problem_.n; ++n)
        sum += tensors.input({n, c, position}) * tensors.load(Tensor::y, {n, w.outer, output});
    }
    return sum;
  }

  Problem problem_;
};

struct CpuIm2colConfig {
  int block = 0;  ///< pixels unrolled at a time

  static constexpr auto settings() {
    return std::to_array<Setting<CpuIm2colConfig>>({{"block", &CpuIm2colConfig::block, 1, 4096}});
  }
};

/// The workspace holds, as doubles, one channel's sums and the block itself as [depth][pixel]. A constant filter is
/// widened to doubles once.
class CpuIm2colPlan : public Plan {
 public:
  CpuIm2colPlan(const Problem& problem, Index block)
      : Plan({.workspace_bytes = (problem.depth() + 1) * block * 8,
              .alignment_bytes = 8,
              .prepared_bytes = problem.constant_filter ? problem.w_elements() * 8 : 0,
              .any_size = true}),
        problem_(problem),
        block_(block) {}

  void launch(const Operands& operands, CUstream_st* /*stream*/) const override {
    const HostTensors tensors(problem_, operands);
    for (Index first = 0; first < problem_.pixels(); first += block_) {
      for (Index group = 0; group < problem_.groups; ++group) {
        run_block(tensors, operands, first, std::min(block_, problem_.pixels() - first), group);
      }
    }
    tensors.write_statistics();
  }

  void prepare_filter(const Operands& operands, CUstream_st* /*stream*/) const override {
    for (Index i = 0; i < info().prepared_bytes / 8; ++i)
      store_element(operands.prepared, i, DataType::fp64, load_element(operands.w, i, problem_.dtype));
  }

 private:
  void run_block(const HostTensors& tensors, const Operands& operands, Index first, Index pixels, Index group) const {
    const HostGeometry geometry(problem_);
    const Index depth = problem_.depth();
    auto* sums = static_cast<double*>(operands.workspace);
    double* unrolled = sums + pixels;
    std::fill_n(unrolled, depth * pixels, 0.0);
    for (Index i = 0; i < pixels; ++i) {
      geometry.for_window(first + i, group, [&](Index column, const HostPlace& place) {
        unrolled[column * pixels + i] = tensors.input(place);
      });
    }
    for (Index channel = group * problem_.group_k(); channel < (group + 1) * problem_.group_k(); ++channel) {
      std::fill_n(sums, pixels, 0.0);
      for (Index column = 0; column < depth; ++column) {
        const double weight = problem_.constant_filter
                                  ? load_element(operands.prepared, channel * depth + column, DataType::fp64)
                                  : load_element(operands.w, channel * depth + column, problem_.dtype);
        for (Index i = 0; i < pixels; ++i) sums[i] += weight * unrolled[column * pixels + i];
      }
      for (Index i = 0; i < pixels; ++i) tensors.finish(geometry.y_place(first + i, channel), sums[i]);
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
