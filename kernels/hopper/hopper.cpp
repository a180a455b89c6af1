#include "kernels/hopper/hopper.hpp"

#include "core/error.hpp"
#include "kernels/hopper/ranking.hpp"
#include "kernels/kernel.hpp"
#include "kernels/source.hpp"
#include "kernels/tensor_map.hpp"

namespace convtune {
namespace {

class HopperPlan : public Plan {
 public:
  HopperPlan(const Problem& problem, const HopperConfig& config, const HopperLayout& layout, std::string cubin)
      : Plan({.dependent_launch = config.overlap != 0}),
        problem_(problem),
        config_(config),
        shape_{.grid = static_cast<unsigned>(layout.clusters * layout.cluster),
               .threads = layout.threads,
               .shared_bytes = layout.shared_bytes,
               .cluster = layout.cluster,
               .dependent_launch = config.overlap != 0},
        kernel_(std::move(cubin), kKernelEntry, layout.shared_bytes) {}

  void launch(const Operands& operands, cudaStream_t stream) const override {
    const int input_rows = config_.tile_m / (config_.multicast == 2 ? 2 : 1);
    const int filter_rows = config_.tile_n / (config_.multicast == 1 ? 2 : 1);
    const CUtensorMap x = problem_.is_pointwise()
                              ? box_map(operands.x, {{problem_.c, config_.tile_c}, {problem_.pixels(), input_rows}})
                              : unrolling_map(operands.x, problem_, config_.tile_c, input_rows);
    const CUtensorMap w = box_map(
        operands.w,
        {{problem_.group_c(), config_.tile_c}, {problem_.h.taps * problem_.w.taps, 1}, {problem_.k, filter_rows}});
    const CUtensorMap y =
        config_.bulk_store != 0 ? box_map(operands.y, {{problem_.k, 64}, {problem_.pixels(), 16}}) : CUtensorMap{};
    kernel_.launch(shape_, stream, x, w, y, operands.y, static_cast<int>(problem_.pixels()));
  }

 private:
  Problem problem_;
  HopperConfig config_;
  LaunchShape shape_;
  Kernel kernel_;
};

class HopperFamily : public KernelFamily {
 public:
  HopperFamily(const Device& device, Compiler& compiler) : KernelFamily("hopper", 1, device, compiler) {}

  std::vector<std::string> rank(const Problem& problem, std::size_t count) const override {
    if (const auto obstacle = find_hopper_obstacle(problem, device())) throw Unsupported(*obstacle);
    return cheapest(estimate_hopper_configs(problem, device()), count);
  }

  std::string source(const Problem& problem, const std::string& text) const override {
    auto config = parse_config<HopperConfig>(text);
    const HopperLayout layout = checked_layout(problem, config);
    config.overlap = 0;  // the launch decides it, so both share one cubin
    return shape_definition(problem) + config_definition(config) +
           constants_definition("Layout", {{"threads", layout.threads},
                                           {"consumer_registers", layout.consumer_registers},
                                           {"producer_registers", layout.producer_registers},
                                           {"filters_at", layout.filters_at},
                                           {"filter_slot_bytes", layout.filter_slot_bytes},
                                           {"output_at", layout.output_at},
                                           {"output_slots", layout.output_slots},
                                           {"barriers_at", layout.barriers_at}}) +
           wgmma_definition(problem.dtype, config.tile_n) + include_line("kernels/hopper/hopper.cuh");
  }

 protected:
  std::size_t first_round_size(Effort effort) const override {
    return std::array<std::size_t, 3>{4, 14, 96}.at(static_cast<std::size_t>(effort));
  }

  std::vector<std::string> neighbours(const Problem& problem, const std::string& text) const override {
    std::vector<std::string> texts;
    for (const auto& config : hopper_neighbours(problem, device(), parse_config<HopperConfig>(text))) {
      texts.push_back(format_config(config));
    }
    return texts;
  }

  std::vector<std::string> launch_variants(const std::string& text) const override {
    return {with_other_overlap<HopperConfig>(text)};
  }

  std::unique_ptr<Plan> make_plan(const Problem& problem, const std::string& text, std::string cubin) override {
    const auto config = parse_config<HopperConfig>(text);
    return std::make_unique<HopperPlan>(problem, config, checked_layout(problem, config), std::move(cubin));
  }

 private:
  HopperLayout checked_layout(const Problem& problem, const HopperConfig& config) const {
    if (const auto obstacle = find_hopper_obstacle(problem, device())) throw Unsupported(*obstacle);
    if (const auto layout = lay_out(problem, device(), config)) return *layout;
    throw Unsupported("this configuration does not suit the problem or the GPU");
  }
};

}  // namespace

std::unique_ptr<KernelFamily> make_hopper_family(const Device& device, Compiler& compiler) {
  return std::make_unique<HopperFamily>(device, compiler);
}

}  // namespace convtune
