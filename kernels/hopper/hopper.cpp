#include "kernels/hopper/hopper.hpp"

#include "core/error.hpp"
#include "kernels/hopper/inputs.hpp"
#include "kernels/hopper/plan.hpp"
#include "kernels/hopper/ranking.hpp"
#include "kernels/source.hpp"
#include "kernels/steps/statistics.hpp"

namespace convtune {
namespace {

/// Those whose tiles are not as tall as the cheapest one's. The cost model is fitted to forward passes, and misjudges
/// some weight gradients by a third, at one height more than at another.
std::vector<Estimated<HopperConfig>> of_other_heights(std::vector<Estimated<HopperConfig>> all) {
  const int height = std::ranges::min(all, {}, &Estimated<HopperConfig>::cost).config.tile_m;
  std::erase_if(all, [&](const auto& estimated) { return estimated.config.tile_m == height; });
  return all;
}

class HopperFamily : public KernelFamily {
 public:
  HopperFamily(const Device& device, Compiler& compiler)
      : KernelFamily("hopper", 1, device, compiler, {RearrangeStep::kFile, StatisticsJoin::kFile, PartsJoin::kFile}) {}

  std::vector<std::string> rank(const Problem& problem, std::size_t count) const override {
    const Problem seen = as_seen(problem);
    // After a copy, dependent launch gains 2% with most tiles and loses 20% with some, so it is tried second.
    const bool reads_in_place = tma_inputs(problem, false).empty();
    const auto best_of = [&](std::vector<Estimated<HopperConfig>> all, std::size_t most) {
      for (auto& estimated : all) {
        estimated.config.overlap = reads_in_place ? 1 : 0;
        const bool has_row_halo = problem.pass == Pass::wgrad && estimated.config.halo != 0;
        // The sizes then meet only the loader, once a tile, so fixing them would gain nothing.
        estimated.config.any_size = reads_in_place && problem.layout == Layout::nhwc && !has_row_halo ? 1 : 0;
      }
      return cheapest(std::move(all), most);
    };
    const auto all = estimate_hopper_configs(seen, device());
    std::vector<std::string> texts = best_of(all, count);
    if (texts.empty()) throw Unsupported("no tile suits this problem");
    const auto add_some = [&](std::vector<Estimated<HopperConfig>> others) {
      for (const std::string& text : best_of(std::move(others), count / 3)) {
        if (std::ranges::count(texts, text) == 0) texts.push_back(text);
      }
    };
    if (problem.pass == Pass::wgrad) add_some(of_other_heights(all));
    add_some(estimate_halo_configs(seen, device()));
    return texts;
  }

  Needs needs() const override { return {.relaid = Relaying::as_last_resort, .folded = true}; }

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
                                         {"has_statistics", work.has_statistics},
                                         {"box_columns", work.box_columns},
                                         {"step_taps", work.step_taps},
                                         {"halo_height", work.halo_height},
                                         {"halo_width", work.halo_width},
                                         {"run_steps", work.run_steps}}) +
           wgmma_definition(problem.dtype, config.tile_n, work.form == InputForm::planes || problem.pass == Pass::wgrad,
                            work.box_columns != 0) +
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
    return hopper_step_sources(problem, parse_config<HopperConfig>(text));
  }

  std::unique_ptr<Plan> make_plan(const Problem& problem, const std::string& text, const std::string& source) override {
    const auto config = parse_config<HopperConfig>(text);
    return make_hopper_plan(problem, config, checked_layout(problem, config), source, compiler());
  }

 private:
  Problem as_seen(const Problem& problem) const {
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
