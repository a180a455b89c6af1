#pragma once

#include "kernels/hopper/config.hpp"
#include "kernels/ranking.hpp"

namespace convtune {

/// Every valid configuration worth compiling. The cheapest few are of different tile shapes.
std::vector<Estimated<HopperConfig>> estimate_hopper_configs(const Problem& problem, const Device& device);

/// Those with a halo, for weight gradients and for layers with few output channels. The cost model was fitted without
/// them, so they are ranked apart.
std::vector<Estimated<HopperConfig>> estimate_halo_configs(const Problem& problem, const Device& device);

/// The configuration's time on `to` over its time on `from`. Nothing unless it suits both.
std::optional<double> hopper_scaling(const Problem& from, const Problem& to, const Device& device,
                                     const HopperConfig& config);

/// The valid configurations that differ from `config` in one choice other than the tile's shape.
std::vector<HopperConfig> hopper_neighbours(const Problem& problem, const Device& device, const HopperConfig& config);

}  // namespace convtune
