#include "kernels/hopper/hopper.hpp"

#include "core/error.hpp"
#include "kernels/hopper/inputs.hpp"
#include "kernels/hopper/ranking.hpp"
#include "kernels/kernel.hpp"
#include "kernels/source.hpp"
#include "kernels/steps/input_copies.hpp"
#include "kernels/steps/statistics.hpp"
#include "kernels/tensor_map.hpp"

namespace convtune {
namespace {

/// The kernels around the main one, and where their memory is.
struct HopperSteps {
  InputCopies inputs;
  std::optional<StatisticsJoin> statistics;
  std::int64_t partials_at = 0;
  std::int64_t x_pitch;  ///< of the input that TMA reads

  HopperSteps(const Problem& problem, const Rearrangements& copies, const HopperLayout& layout, Compiler& compiler,
              PlanInfo& info)
      : inputs(problem, copies, compiler, info),
        x_pitch(!copies.empty() && copies.front().tensor == Tensor::x ? with_tma_channels(problem).c
                                                                      : shape_of(problem, Tensor::x).pitch()) {
    if (layout.work.has_statistics)
      partials_at = append_room(info.workspace_bytes,
                                statistics.emplace(problem, layout.statistics_parts, compiler).partial_bytes());
  }
};

class HopperPlan : public Plan {
 public:
  HopperPlan(PlanInfo info, const Problem& problem, const HopperConfig& config, const HopperLayout& layout,
             HopperSteps steps, std::shared_ptr<const Kernel> kernel)
      : Plan(std::move(info)),
        problem_(with_tma_channels(problem)),
        planes_(problem.c),
        y_pitch_(shape_of(problem, Tensor::y).pitch()),
        form_(layout.work.form),
        grid_{static_cast<unsigned>(layout.items), static_cast<unsigned>(tiled_pixels(problem, form_))},
        sizes_(kernel_sizes(problem, layout.tiling)),
        steps_(std::move(steps)),
        config_(config),
        shape_{.grid = static_cast<unsigned>(layout.clusters * layout.block.cluster),
               .threads = layout.block.threads,
               .shared_bytes = layout.block.shared_bytes,
               .cluster = layout.block.cluster,
               .dependent_launch = config.overlap != 0},
        kernel_(std::move(kernel)) {}

  void prepare_filter(const Operands& operands, cudaStream_t stream) const override {
    steps_.inputs.prepare_filter(operands, stream);
  }

  void launch(const Operands& given, cudaStream_t stream) const override {
    const Operands operands = steps_.inputs.launch(given, stream, false);  // it is slower as a dependent launch
    const int filter_rows = config_.tile_n / (config_.multicast == 1 ? 2 : 1);
    const CUtensorMap x = input_map(operands.x);
    const CUtensorMap w = tiled_map(
        problem_.dtype, operands.w,
        {{problem_.group_c(), config_.tile_c}, {problem_.h.taps * problem_.w.taps, 1}, {problem_.k, filter_rows}});
    const CUtensorMap y =
        config_.bulk_store != 0
            ? tiled_map(problem_.dtype, operands.y,
                        {{problem_.k, BlockLayout::kSlotColumns, y_pitch_}, {sizes_.pixels, BlockLayout::kWarpRows}})
            : CUtensorMap{};
    const auto& statistics = steps_.statistics;
    void* room = advanced_by(given.workspace, steps_.partials_at);
    kernel_->launch(shape_, stream, x, w, y, operands.y, grid_,
                    statistics ? statistics->partials_in(room) : PartialsOf<void>{}, step_tensors_of(operands), sizes_);
    if (statistics) statistics->launch(room, operands, stream, true);
  }

 private:
  CUtensorMap input_map(const void* x) const {
    const int rows = config_.tile_m / (config_.multicast == 2 ? 2 : 1);
    if (form_ == InputForm::im2col) return im2col_map(x, problem_, steps_.x_pitch, config_.tile_c, rows);
    if (form_ == InputForm::rows)
      return tiled_map(problem_.dtype, x, {{problem_.c, config_.tile_c, steps_.x_pitch}, {sizes_.pixels, rows}});
    const int run = HopperGpu::kSwizzleBytes / element_bytes(problem_.dtype);
    return tiled_map(problem_.dtype, x,
                     {{sizes_.positions.value, run}, {planes_, config_.tile_c, steps_.x_pitch}, {problem_.n, 1}});
  }

  Problem problem_;
  std::int64_t planes_;  ///< the input's own channels, without padding
  std::int64_t y_pitch_;
  InputForm form_;
  HopperGrid grid_;
  KernelSizes sizes_;
  HopperSteps steps_;
  HopperConfig config_;
  LaunchShape shape_;
  std::shared_ptr<const Kernel> kernel_;
};

class HopperFamily : public KernelFamily {
 public:
  HopperFamily(const Device& device, Compiler& compiler)
      : KernelFamily("hopper", 1, device, compiler, {RearrangeStep::kFile, StatisticsJoin::kFile}) {}

  std::vector<std::string> rank(const Problem& problem, std::size_t count) const override {
    auto all = estimate_hopper_configs(as_seen(problem), device());
    // After a copy, dependent launch gains 2% with most tiles and loses 20% with some, so it is tried second.
    const bool reads_in_place = tma_inputs(problem, false).empty();
    for (auto& estimated : all) {
      estimated.config.overlap = reads_in_place ? 1 : 0;
      // The sizes then meet only the loader, once a tile, so fixing them would gain nothing.
      estimated.config.any_size = reads_in_place && problem.layout == Layout::nhwc ? 1 : 0;
    }
    return cheapest(std::move(all), count);
  }

  std::string source(const Problem& problem, const std::string& text) const override {
    auto config = parse_config<HopperConfig>(text);
    const HopperLayout layout = checked_layout(problem, config);
    const HopperWork& work = layout.work;
    config.overlap = 0;  // the launch decides it, so both share one cubin
    return shape_definition(as_seen(problem), config.any_size != 0, layout.tiling) + config_definition(config) +
           constants_definition("Work", {{"form", static_cast<int>(work.form)},
                                         {"steps", work.steps},
                                         {"writes_rows", work.writes_rows},
                                         {"has_epilogue", work.has_epilogue},
                                         {"stages_residual", work.stages_residual},
                                         {"has_statistics", work.has_statistics}}) +
           wgmma_definition(problem.dtype, config.tile_n, work.form == InputForm::planes, false) +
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

  std::vector<std::string> step_sources(const Problem& problem, const std::string& text) const override {
    auto sources = InputCopies::sources(problem, tma_inputs(problem, is_for_any_size(text)));
    if (problem.epilogue.statistics != Per::none) sources.push_back(StatisticsJoin::source(problem.dtype));
    return sources;
  }

  std::unique_ptr<Plan> make_plan(const Problem& problem, const std::string& text, const std::string& source) override {
    const auto config = parse_config<HopperConfig>(text);
    const HopperLayout layout = checked_layout(problem, config);
    PlanInfo info{.numerics = direct_numerics(problem.dtype),
                  .dependent_launch = config.overlap != 0,
                  .any_size = config.any_size != 0};
    HopperSteps steps(problem, tma_inputs(problem, info.any_size), layout, compiler(), info);
    return std::make_unique<HopperPlan>(std::move(info), problem, config, layout, std::move(steps),
                                        compiler().kernel(source, layout.block.shared_bytes));
  }

 private:
  Problem as_seen(const Problem& problem) const {
    if (const auto obstacle = find_pass_or_rank_obstacle(problem)) throw Unsupported(*obstacle);
    require_fusable(problem);
    if (const auto obstacle = find_hopper_obstacle(problem, device())) throw Unsupported(*obstacle);
    return with_tma_channels(problem);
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
