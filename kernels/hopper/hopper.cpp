#include "kernels/hopper/hopper.hpp"

#include "core/error.hpp"
#include "kernels/hopper/inputs.hpp"
#include "kernels/hopper/ranking.hpp"
#include "kernels/kernel.hpp"
#include "kernels/source.hpp"
#include "kernels/tensor_map.hpp"

namespace convtune {
namespace {

class HopperPlan : public Plan {
 public:
  HopperPlan(const Problem& problem, const HopperConfig& config, const HopperLayout& layout, std::string cubin,
             std::optional<RearrangeStep> inputs)
      : Plan({.workspace_bytes = inputs ? inputs->target_bytes() : 0,
              .numerics = direct_numerics(problem.dtype),
              .dependent_launch = config.overlap != 0}),
        problem_(with_engine_channels(problem)),
        planes_(problem.c),
        form_(input_form(problem)),
        pixels_(static_cast<int>(tiled_pixels(problem))),
        inputs_(std::move(inputs)),
        config_(config),
        shape_{.grid = static_cast<unsigned>(layout.clusters * layout.cluster),
               .threads = layout.threads,
               .shared_bytes = layout.shared_bytes,
               .cluster = layout.cluster,
               .dependent_launch = config.overlap != 0},
        kernel_(std::move(cubin), kKernelEntry, layout.shared_bytes) {}

  void launch(const Operands& given, cudaStream_t stream) const override {
    const Operands operands = inputs_ ? inputs_->placed_in(given.workspace, given) : given;
    if (inputs_) inputs_->launch(given, operands, stream, false);  // it is slower as a dependent launch
    const int filter_rows = config_.tile_n / (config_.multicast == 1 ? 2 : 1);
    const CUtensorMap x = input_map(operands.x);
    const CUtensorMap w = box_map(
        problem_.dtype, operands.w,
        {{problem_.group_c(), config_.tile_c}, {problem_.h.taps * problem_.w.taps, 1}, {problem_.k, filter_rows}});
    const CUtensorMap y = config_.bulk_store != 0
                              ? box_map(problem_.dtype, operands.y, {{problem_.k, 64}, {problem_.pixels(), 16}})
                              : CUtensorMap{};
    kernel_.launch(shape_, stream, x, w, y, operands.y, pixels_, addends_of(operands));
  }

 private:
  CUtensorMap input_map(const void* x) const {
    const int rows = config_.tile_m / (config_.multicast == 2 ? 2 : 1);
    if (form_ == InputForm::unrolled) return unrolling_map(x, problem_, config_.tile_c, rows);
    if (form_ == InputForm::rows)
      return box_map(problem_.dtype, x, {{problem_.c, config_.tile_c}, {problem_.pixels(), rows}});
    const int run = kPlaneRunBytes / element_bytes(problem_.dtype);
    return box_map(problem_.dtype, x, {{problem_.p() * problem_.q(), run}, {planes_, config_.tile_c}, {problem_.n, 1}});
  }

  Problem problem_;
  std::int64_t planes_;  ///< the input's own channels, without padding
  InputForm form_;
  int pixels_;
  std::optional<RearrangeStep> inputs_;
  HopperConfig config_;
  LaunchShape shape_;
  Kernel kernel_;
};

class HopperFamily : public KernelFamily {
 public:
  HopperFamily(const Device& device, Compiler& compiler) : KernelFamily("hopper", 1, device, compiler) {}

  std::vector<std::string> rank(const Problem& problem, std::size_t count) const override {
    auto all = estimate_hopper_configs(as_seen(problem), device());
    // After a copy, dependent launch gains 2% with most tiles and loses 20% with some, so it is tried second.
    const int overlap = engine_inputs(problem).empty() ? 1 : 0;
    for (auto& estimated : all) estimated.config.overlap = overlap;
    return cheapest(std::move(all), count);
  }

  std::string source(const Problem& problem, const std::string& text) const override {
    auto config = parse_config<HopperConfig>(text);
    const HopperLayout layout = checked_layout(problem, config);
    const InputForm form = input_form(problem);
    config.overlap = 0;  // the launch decides it, so both share one cubin
    return shape_definition(as_seen(problem)) + config_definition(config) +
           constants_definition("Layout", {{"reads_rows", form == InputForm::rows},
                                           {"reads_planes", form == InputForm::planes},
                                           {"threads", layout.threads},
                                           {"consumer_registers", layout.consumer_registers},
                                           {"producer_registers", layout.producer_registers},
                                           {"filters_at", layout.filters_at},
                                           {"filter_slot_bytes", layout.filter_slot_bytes},
                                           {"output_at", layout.output_at},
                                           {"output_slots", layout.output_slots},
                                           {"stages_residual", layout.stages_residual},
                                           {"barriers_at", layout.barriers_at}}) +
           wgmma_definition(problem.dtype, config.tile_n, form == InputForm::planes) +
           include_line("kernels/hopper/hopper.cuh");
  }

  std::optional<double> scaling(const Problem& problem, const Problem& other, const std::string& text) const override {
    try {
      return hopper_scaling(as_seen(problem), as_seen(other), device(), parse_config<HopperConfig>(text));
    } catch (const Unsupported&) {
      return std::nullopt;  // plan says why
    }
  }

 protected:
  std::size_t first_round_size(const Problem& /*problem*/, Effort effort) const override {
    return std::array<std::size_t, 3>{6, 18, 96}.at(static_cast<std::size_t>(effort));
  }

  std::vector<std::string> neighbours(const Problem& problem, const std::string& text) const override {
    std::vector<std::string> texts;
    for (const auto& config : hopper_neighbours(as_seen(problem), device(), parse_config<HopperConfig>(text))) {
      texts.push_back(format_config(config));
    }
    return texts;
  }

  std::vector<std::string> launch_variants(const std::string& text) const override {
    return {with_other_overlap<HopperConfig>(text)};
  }

  std::optional<std::string> step_source(const Problem& problem) const override {
    const Rearrangements inputs = engine_inputs(problem);
    if (inputs.empty()) return std::nullopt;
    return RearrangeStep::source(problem.dtype, inputs);
  }

  std::unique_ptr<Plan> make_plan(const Problem& problem, const std::string& text, std::string cubin) override {
    const auto config = parse_config<HopperConfig>(text);
    std::optional<RearrangeStep> step;
    if (const Rearrangements inputs = engine_inputs(problem); !inputs.empty())
      step.emplace(problem.dtype, inputs, step_cubin(problem));
    return std::make_unique<HopperPlan>(problem, config, checked_layout(problem, config), std::move(cubin),
                                        std::move(step));
  }

 private:
  Problem as_seen(const Problem& problem) const {
    require_planar_forward(problem);
    if (const auto obstacle = find_hopper_obstacle(problem, device())) throw Unsupported(*obstacle);
    return with_engine_channels(problem);
  }

  HopperLayout checked_layout(const Problem& problem, const HopperConfig& config) const {
    if (const auto layout = lay_out(as_seen(problem), device(), config)) return *layout;
    throw Unsupported("this configuration does not suit the problem or the GPU");
  }
};

}  // namespace

std::unique_ptr<KernelFamily> make_hopper_family(const Device& device, Compiler& compiler) {
  return std::make_unique<HopperFamily>(device, compiler);
}

}  // namespace convtune
