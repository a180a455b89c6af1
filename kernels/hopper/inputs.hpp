// How the copy engine reads the inputs. It takes pieces of 16 bytes, and unrolls only channels last. Inputs that it
// cannot read are first copied to the workspace.
#pragma once

#include "core/device.hpp"
#include "kernels/steps/rearrange.hpp"

namespace convtune {

enum class InputForm {
  unrolled,  ///< channels last, a filter tap at a time
  rows,      ///< a matrix with one row for each output pixel
  planes,    ///< channels first, in runs of kPlaneRunBytes, for a plain matrix product
};

inline constexpr int kPlaneRunBytes = 128;

InputForm input_form(const Problem& problem);

/// The output pixels that the tiles cover. A run does not go on into the next image, so with planes there are more.
std::int64_t tiled_pixels(const Problem& problem);

/// Why the family does not take the problem; nothing if it does.
std::optional<std::string> find_hopper_obstacle(const Problem& problem, const Device& device);

/// The problem as the kernel sees it, with its channels padded. The layout is that of the output alone.
Problem with_engine_channels(Problem problem);

/// Empty if the copy engine can read both inputs where they are.
Rearrangements engine_inputs(const Problem& problem);

}  // namespace convtune
