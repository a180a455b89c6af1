// How TMA reads the inputs. Those that it cannot read where they lie are first copied.
#pragma once

#include "core/device.hpp"
#include "kernels/hopper/layout.hpp"
#include "kernels/steps/rearrange.hpp"

namespace convtune {

/// Only some sizes can be read as planes, so a kernel for any size never is.
InputForm input_form(const Problem& problem, bool any_size);

/// Whether the input can be read as halos instead.
bool suits_halo(const Problem& problem);

/// The product's rows that the tiles cover. A run does not go on into the next image, so with planes there are more.
std::int64_t tiled_rows(const Problem& problem, InputForm form);

/// The product's columns that a group's tiles cover. In a weight gradient each tap has whole boxes.
std::int64_t tiled_columns(const Problem& problem, int box_columns);

/// All that the strides give, whatever the size.
std::int64_t hopper_phases(const Problem& problem);

/// Why the family does not take the problem; nothing if it does.
std::optional<std::string> find_hopper_obstacle(const Problem& problem, const Device& device);

/// The problem as the kernel sees it, with the channels that it sums over padded. The layout is that of the output
/// alone.
Problem with_tma_channels(Problem problem);

/// Empty if TMA can read both inputs where they are.
Rearrangements tma_inputs(const Problem& problem, bool any_size);

/// How far apart the pixels or taps of an input lie, after those copies.
std::int64_t tma_pitch(const Problem& problem, Tensor input, bool any_size);

/// Of a weight gradient, as the room beside those copies allows. 1 in any other pass.
int most_hopper_parts(const Problem& problem);

}  // namespace convtune
