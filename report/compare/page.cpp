#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "report/assets.hpp"
#include "report/compare/writers.hpp"
#include "report/page/page.hpp"
#include "report/plots/svg.hpp"

namespace convtune {

std::string comparison_html(const ComparisonWording& wording) {
  const auto size_of = [](const ComparedRow& row) {
    return row.problem->has_both() ? std::abs(row.problem->lost_us()) : 0;
  };
  double largest = 0;
  for (const ComparedRow& row : wording.rows) largest = std::max(largest, size_of(row));
  std::string rows;
  for (const ComparedRow& row : wording.rows) {
    rows += fill_template(
        "compared.html", fmt::arg("verdict", name_of(row.problem->change)), fmt::arg("layer", xml_text(row.layer)),
        fmt::arg("details", html_element("small", row.shape) + html_element("small", row.device)),
        fmt::arg("choice", xml_text(row.choice)), fmt::arg("count", row.count), fmt::arg("before", row.before),
        fmt::arg("after", row.after), fmt::arg("change", row.change), fmt::arg("lost", row.lost),
        fmt::arg("percent", largest > 0 ? 100 * size_of(row) / largest : 0));
  }
  std::string caveats;
  for (const NamedList& list : wording.uncompared)
    caveats += html_element("li", fmt::format("{}{}", list.lead, fmt::join(list.names, ", ")));
  const std::string body = fill_template(
      "comparison.html", fmt::arg("old_run", xml_text(wording.old_run)), fmt::arg("new_run", xml_text(wording.new_run)),
      fmt::arg("headline", xml_text(wording.headline)), fmt::arg("tally", xml_text(wording.tally)),
      fmt::arg("caveats", caveats + html_element("li", wording.method)), fmt::arg("rows", rows));
  return whole_page("Two runs compared", body, {"comparison.css", "comparison.js"});
}

}  // namespace convtune
