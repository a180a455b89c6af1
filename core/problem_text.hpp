#pragma once

#include <string>
#include <string_view>

#include "core/problem.hpp"

namespace convtune {

/// The canonical text, such as `n32c64h56w56_k64r3s3_pad1_stride2x1_g32_fp16_nhwc`. Defaults are left out, except the
/// data type and layout. A per-axis part has one number if all axes agree, else one an axis, joined by `x`. The steps
/// come last: `_pre:affine+silu_bias+relu+stats_xof96_yof128_residualof128_const`.
std::string to_text(const Problem& problem);

/// `56x56`, or `8x56x56` in three dimensions.
std::string size_text(const Problem& problem);

/// A problem as an input gave it, and which of the fields that a flag may fill it stated.
struct StatedProblem {
  Problem problem;
  bool has_dtype = false;
  bool has_layout = false;
  bool has_pass = false;

  void make_canonical();
  /// Without what only 8-bit problems have, for as long as a flag may yet give it such a type.
  Problem settled_part() const;
};

/// Whether `text` opens as a problem's text does (`n32c`), so that a parse error is the right thing to report for it.
bool looks_like_problem(std::string_view text);

/// Whether a flag may yet give a type to a text that states none.
enum class TypeIs { final, open };

/// Reads the canonical text; the parts after the filter may come in any order. Throws InputError, quoting the text, if
/// it is malformed or the problem is impossible.
StatedProblem parse_problem(std::string_view text, TypeIs type = TypeIs::final);

}  // namespace convtune
