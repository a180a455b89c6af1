#include "kernels/tiled/tiled.hpp"

#include "core/error.hpp"
#include "kernels/kernel.hpp"
#include "kernels/source.hpp"
#include "kernels/tiled/config.hpp"

namespace convtune {
namespace {

LaunchShape tiled_launch_shape(const Problem& problem, const TiledConfig& config) {
  const std::int64_t tiles = tile_count(problem, config);
  const std::int64_t rows = ceil_div(tiles, std::int64_t{1} << 30);  // a grid's row holds under 2^31 blocks
  return {.grid = {static_cast<unsigned>(ceil_div(tiles, rows)), static_cast<unsigned>(rows)},
          .threads = 32 * config.warps_m * config.warps_n,
          .shared_bytes = shared_bytes(problem, config)};
}

class TiledPlan : public Plan {
 public:
  TiledPlan(const Problem& problem, const TiledConfig& config, std::string cubin)
      : Plan({.numerics = direct_numerics(problem.dtype)}),
        pixels_(problem.pixels()),
        shape_(tiled_launch_shape(problem, config)),
        kernel_(std::move(cubin), kKernelEntry, shape_.shared_bytes) {}

  void launch(const Operands& operands, cudaStream_t stream) const override {
    kernel_.launch(shape_, stream, operands.x, operands.w, operands.y, pixels_);
  }

 private:
  std::int64_t pixels_;
  LaunchShape shape_;
  Kernel kernel_;
};

class TiledFamily : public KernelFamily {
 public:
  TiledFamily(const Device& device, Compiler& compiler) : KernelFamily("tiled", 1, device, compiler) {}

  std::vector<std::string> rank(const Problem& problem, std::size_t count) const override {
    require_ampere();
    return cheapest(estimate_tiled_configs(problem, device()), count);
  }

  std::string source(const Problem& problem, const std::string& text) const override {
    require_ampere();
    const auto config = parse_config<TiledConfig>(text);
    if (!is_valid(problem, device(), config)) throw Unsupported("this tiling does not suit the problem or the GPU");
    return shape_definition(problem) + config_definition(config) +
           constants_definition("Layout", {{"shared_bytes", shared_bytes(problem, config)}}) +
           include_line("kernels/tiled/tiled.cuh");
  }

 protected:
  std::size_t first_round_size(Effort effort) const override {
    return std::array<std::size_t, 3>{1, 4, 64}.at(static_cast<std::size_t>(effort));
  }

  std::unique_ptr<Plan> make_plan(const Problem& problem, const std::string& text, std::string cubin) override {
    return std::make_unique<TiledPlan>(problem, parse_config<TiledConfig>(text), std::move(cubin));
  }

 private:
  void require_ampere() const {
    if (device().capability < 80) throw Unsupported("needs compute capability 8.0 or later");
  }
};

}  // namespace

std::unique_ptr<KernelFamily> make_tiled_family(const Device& device, Compiler& compiler) {
  return std::make_unique<TiledFamily>(device, compiler);
}

}  // namespace convtune
