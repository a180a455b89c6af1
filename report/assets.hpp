// The templates, styles and scripts of report/assets/, which the build embeds.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace convtune {

std::string_view report_asset(std::string_view name);

/// Fills each `{slot}` of a template from `fmt::arg("slot", markup)`. The markup is not escaped, nor searched for
/// slots.
template <class... Slots>
std::string fill_template(std::string_view name, const Slots&... slots) {
  return fmt::vformat(report_asset(name), fmt::make_format_args(slots...));
}

}  // namespace convtune
