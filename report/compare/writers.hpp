#pragma once

#include <string>

#include "report/compare/wording.hpp"

namespace convtune {

/// Unless `list_all` is set, these two leave out what is the same, and the middle of a long ranking.
std::string comparison_text(const ComparisonWording& wording, bool list_all);
std::string comparison_markdown(const ComparisonWording& wording, bool list_all);

/// A self-contained page with every problem.
std::string comparison_html(const ComparisonWording& wording);

}  // namespace convtune
