#include "kernels/hopper/plan.hpp"

#include "kernels/family.hpp"
#include "kernels/hopper/inputs.hpp"
#include "kernels/steps/input_copies.hpp"
#include "kernels/steps/statistics.hpp"
#include "kernels/tensor_map.hpp"

namespace convtune {
namespace {

/// The kernels around the main one, and where their memory is.
struct HopperSteps {
  InputCopies inputs;
  std::optional<StatisticsJoin> statistics;
  std::optional<PartsJoin> parts;
  std::int64_t partials_at = 0;  ///< for either join

  HopperSteps(const Problem& problem, const HopperConfig& config, const HopperLayout& layout, Compiler& compiler,
              PlanInfo& info)
      : inputs(problem, tma_inputs(problem, config.any_size != 0), compiler, info) {
    if (layout.work.has_statistics)
      partials_at = append_room(info.workspace_bytes,
                                statistics.emplace(problem, layout.statistics_parts, compiler).partial_bytes());
    if (config.parts > 1) {
      parts.emplace(problem, config.parts, compiler);
      partials_at = append_room(info.workspace_bytes, config.parts * PartsJoin::part_bytes(problem));
    }
  }
};

class HopperPlan : public Plan {
 public:
  HopperPlan(PlanInfo info, const Problem& problem, const HopperConfig& config, const HopperLayout& layout,
             HopperSteps steps, std::shared_ptr<const Kernel> kernel)
      : Plan(std::move(info)),
        problem_(with_tma_channels(problem)),
        planes_(problem.c),
        filters_(problem.groups > 1 ? problem_.k : problem.k),
        input_pitch_(tma_pitch(problem, input_of(problem.pass), config.any_size != 0)),
        filter_pitch_(tma_pitch(problem, Tensor::w, false)),
        pitch_(problem.pass == Pass::wgrad ? tma_pitch(problem, Tensor::y, config.any_size != 0)
                                           : shape_of(problem, output_of(problem.pass)).pitch()),
        work_(layout.work),
        block_(layout.block),
        grid_{static_cast<unsigned>(layout.items), static_cast<unsigned>(tiled_rows(problem, work_.form))},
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
    void* output = pointer_to(operands, output_of(problem_.pass));
    void* room = advanced_by(given.workspace, steps_.partials_at);
    const auto& statistics = steps_.statistics;
    kernel_->launch(shape_, stream, first_map(operands), second_map(operands), output_map(output),
                    steps_.parts ? room : output, grid_,
                    statistics ? statistics->partials_in(room) : PartialsOf<void>{}, step_tensors_of(operands),
                    ordered_as(sizes_, operands));
    if (statistics) statistics->launch(room, operands, stream, true);
    if (steps_.parts) steps_.parts->launch(room, output, stream, true);
  }

 private:
  int run_elements() const { return HopperGpu::kSwizzleBytes / element_bytes(problem_.dtype); }

  /// A box has `channels` channels of `pixels` pixels.
  CUtensorMap image_map(const void* image, int channels, int pixels) const {
    const std::int64_t pitch = input_pitch_;
    if (work_.form == InputForm::im2col) return im2col_map(image, problem_, pitch, channels, pixels);
    if (work_.form == InputForm::rows)
      return tiled_map(problem_.dtype, image, {{problem_.input_channels(), channels, pitch}, {sizes_.pixels, pixels}});
    return tiled_map(problem_.dtype, image,
                     {{sizes_.positions.value, run_elements()}, {planes_, channels, pitch}, {problem_.n, 1}});
  }

  /// A box has `channels` channels of a rectangle of outputs, or of its halo.
  CUtensorMap rectangle_map(const Operands& operands, Tensor tensor, int channels, bool is_halo) const {
    const TensorShape shape = shape_of(problem_, tensor);
    return tiled_map(problem_.dtype, pointer_to(operands, tensor),
                     {{shape.channels, channels, is_halo ? input_pitch_ : pitch_},
                      {shape.extent[2], block_.tile_width + (is_halo ? work_.halo_width : 0)},
                      {shape.extent[1], block_.tile_height + (is_halo ? work_.halo_height : 0)},
                      {shape.extent[0], 1},
                      {problem_.n, 1}});
  }

  CUtensorMap first_map(const Operands& operands) const {
    if (work_.form == InputForm::halo) return rectangle_map(operands, input_of(problem_.pass), config_.tile_c, true);
    if (work_.form == InputForm::row_halo) return rectangle_map(operands, Tensor::y, run_elements(), false);
    if (problem_.pass == Pass::wgrad)
      return tiled_map(problem_.dtype, operands.y,
                       {{problem_.k, run_elements(), pitch_}, {sizes_.pixels, config_.tile_c}});
    return image_map(pointer_to(operands, input_of(problem_.pass)), config_.tile_c,
                     config_.tile_m / (config_.multicast == 2 ? 2 : 1));
  }

  CUtensorMap second_map(const Operands& operands) const {
    if (work_.form == InputForm::row_halo) return rectangle_map(operands, Tensor::x, work_.box_columns, true);
    if (problem_.pass == Pass::wgrad) return image_map(operands.x, work_.box_columns, config_.tile_c);
    const bool is_forward = problem_.pass == Pass::fwd;
    const int filters = (is_forward ? config_.tile_n : config_.tile_c) / (config_.multicast == 1 ? 2 : 1);
    return tiled_map(problem_.dtype, operands.w,
                     {{problem_.group_c(), is_forward ? config_.tile_c : work_.box_columns, filter_pitch_},
                      {problem_.d.taps * problem_.h.taps * problem_.w.taps, 1},
                      {filters_, filters}});
  }

  CUtensorMap output_map(const void* output) const {
    if (config_.bulk_store == 0) return {};
    return tiled_map(
        problem_.output_type(), output,
        {{problem_.output_channels(), BlockLayout::kSlotColumns, pitch_}, {sizes_.pixels, BlockLayout::kWarpRows}});
  }

  Problem problem_;
  std::int64_t planes_;       ///< the input's own channels, without padding
  std::int64_t filters_;      ///< the filter's rows. Only between groups are they padded
  std::int64_t input_pitch_;  ///< of the image that TMA unrolls
  std::int64_t filter_pitch_;
  std::int64_t pitch_;  ///< of the image that TMA does not unroll
  HopperWork work_;
  BlockLayout block_;
  HopperGrid grid_;
  KernelSizes sizes_;
  HopperSteps steps_;
  HopperConfig config_;
  LaunchShape shape_;
  std::shared_ptr<const Kernel> kernel_;
};

}  // namespace

std::vector<std::string> hopper_step_sources(const Problem& problem, const HopperConfig& config) {
  auto sources = InputCopies::sources(problem, tma_inputs(problem, config.any_size != 0));
  if (problem.epilogue.statistics != Per::none) sources.push_back(StatisticsJoin::source(problem.output_type()));
  if (config.parts > 1) sources.push_back(PartsJoin::source(problem, config.parts));
  return sources;
}

std::unique_ptr<Plan> make_hopper_plan(const Problem& problem, const HopperConfig& config, const HopperLayout& layout,
                                       const std::string& source, Compiler& compiler) {
  PlanInfo info{.numerics = direct_numerics(problem.dtype),
                .dependent_launch = config.overlap != 0,
                .any_size = config.any_size != 0};
  HopperSteps steps(problem, config, layout, compiler, info);
  return std::make_unique<HopperPlan>(std::move(info), problem, config, layout, std::move(steps),
                                      compiler.kernel(source, layout.block.shared_bytes));
}

}  // namespace convtune
