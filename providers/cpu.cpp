#include "providers/cpu.hpp"

#include <algorithm>

#include "core/config.hpp"
#include "core/element.hpp"
#include "core/error.hpp"

namespace convtune {
namespace {

using Index = std::int64_t;

/// The offset of an element in a packed tensor of `channels` by `positions` for each outer index.
Index offset_of(Layout layout, Index outer, Index channel, Index channels, Index position, Index positions) {
  return outer * channels * positions +
         (layout == Layout::nhwc ? position * channels + channel : channel * positions + position);
}

/// Calls visit(column, value) for every input under one pixel's window, except padding. A column counts along one row
/// of the filter.
template <class Visit>
void for_window(const Problem& problem, const void* x, Index pixel, Index group, Visit visit) {
  const auto& [n, c, k, groups, d, h, w, dtype, layout, pass, epilogue] = problem;
  const Index channels = problem.group_c();
  const Index image = pixel / (problem.p() * problem.q());
  for (Index tap = 0; tap < h.taps * w.taps; ++tap) {
    const Index row = pixel / problem.q() % problem.p() * h.stride - h.pad + tap / w.taps * h.dilation;
    const Index column = pixel % problem.q() * w.stride - w.pad + tap % w.taps * w.dilation;
    if (row < 0 || row >= h.size || column < 0 || column >= w.size) continue;
    for (Index channel = 0; channel < channels; ++channel) {
      const Index source =
          offset_of(layout, image, group * channels + channel, c, row * w.size + column, h.size * w.size);
      visit(offset_of(layout, 0, channel, channels, tap, h.taps * w.taps), load_element(x, source, dtype));
    }
  }
}

void store_output(const Problem& problem, void* y, Index pixel, Index channel, double sum) {
  const Index positions = problem.p() * problem.q();
  store_element(y, offset_of(problem.layout, pixel / positions, channel, problem.k, pixel % positions, positions),
                problem.dtype, sum);
}

class CpuDirectPlan : public Plan {
 public:
  explicit CpuDirectPlan(const Problem& problem) : Plan({.alignment_bytes = 8}), problem_(problem) {}

  void launch(const Operands& operands, CUstream_st* /*stream*/) const override {
    const Index depth = problem_.depth();
    for (Index pixel = 0; pixel < problem_.pixels(); ++pixel) {
      for (Index channel = 0; channel < problem_.k; ++channel) {
        double sum = 0;
        for_window(problem_, operands.x, pixel, channel / problem_.group_k(), [&](Index column, double value) {
          sum += value * load_element(operands.w, channel * depth + column, problem_.dtype);
        });
        store_output(problem_, operands.y, pixel, channel, sum);
      }
    }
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
    const Index depth = problem_.depth();
    auto* sums = static_cast<double*>(operands.workspace);
    double* unrolled = sums + pixels;
    std::fill_n(unrolled, depth * pixels, 0.0);
    for (Index i = 0; i < pixels; ++i) {
      for_window(problem_, operands.x, first + i, group,
                 [&](Index column, double value) { unrolled[column * pixels + i] = value; });
    }
    for (Index channel = group * problem_.group_k(); channel < (group + 1) * problem_.group_k(); ++channel) {
      std::fill_n(sums, pixels, 0.0);
      for (Index column = 0; column < depth; ++column) {
        const double weight = load_element(operands.w, channel * depth + column, problem_.dtype);
        for (Index i = 0; i < pixels; ++i) sums[i] += weight * unrolled[column * pixels + i];
      }
      for (Index i = 0; i < pixels; ++i) store_output(problem_, operands.y, first + i, channel, sums[i]);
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

class CpuIm2colProvider : public Provider {
 public:
  ProviderInfo info() const override { return {.name = "cpu-im2col", .versions = {{"cpu-im2col", "1"}}}; }

  std::vector<Proposal> propose(const Problem& problem, Effort effort) override {
    std::vector<Proposal> proposals{{.config = format_config(CpuIm2colConfig{64})}};
    for (const int block : {16, 256}) {
      if (effort != Effort::quick && problem.pixels() > std::min(block, 64))
        proposals.push_back({.config = format_config(CpuIm2colConfig{block})});
    }
    return proposals;
  }

  std::unique_ptr<Plan> plan(const Problem& problem, const std::string& config) override {
    return std::make_unique<CpuIm2colPlan>(
        problem, std::min<Index>(parse_config<CpuIm2colConfig>(config).block, problem.pixels()));
  }
};

}  // namespace

std::unique_ptr<Provider> make_cpu_direct_provider() { return std::make_unique<CpuDirectProvider>(); }
std::unique_ptr<Provider> make_cpu_im2col_provider() { return std::make_unique<CpuIm2colProvider>(); }

}  // namespace convtune
