#include "report/page/page.hpp"

#include "core/measurement.hpp"
#include "report/assets.hpp"
#include "report/plots/svg.hpp"

namespace convtune {

std::string whole_page(std::string_view title, std::string_view body, std::initializer_list<std::string_view> assets) {
  std::string style(report_asset("base.css"));
  std::string script;
  for (const std::string_view name : assets) (name.ends_with(".css") ? style : script) += report_asset(name);
  return fill_template("page.html", fmt::arg("title", xml_text(title)), fmt::arg("style", style),
                       fmt::arg("body", body), fmt::arg("version", version()), fmt::arg("script", script));
}

std::string html_element(std::string_view tag, std::string_view text) {
  return text.empty() ? "" : fmt::format("<{}>{}</{}>", tag, xml_text(text), tag.substr(0, tag.find(' ')));
}

std::string html_elements(std::string_view tag, const std::vector<std::string>& texts) {
  std::string html;
  for (const std::string& text : texts) html += html_element(tag, text) + '\n';
  return html;
}

}  // namespace convtune
