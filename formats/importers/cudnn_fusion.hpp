// The pointwise operations that follow a convolution in a graph of cuDNN's log.
#pragma once

#include <optional>

#include "core/problem.hpp"
#include "formats/importers/logged_struct.hpp"

namespace convtune {

struct LoggedFusion {
  Epilogue epilogue;
  std::vector<LoggedStruct> tensors;  ///< the residual and the output, which have the sizes of the convolution's
};

/// Nothing unless all of `others` make one chain from the convolution's `output`, and that chain is an epilogue.
/// Products count only if it `has_scales`, as an 8-bit layer does. Throws InputError if an operation is malformed.
std::optional<LoggedFusion> find_logged_fusion(LoggedStruct output, std::vector<LoggedStruct> others, bool has_scales);

}  // namespace convtune
