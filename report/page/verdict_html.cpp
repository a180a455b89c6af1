#include "report/page/verdict_html.hpp"

#include <algorithm>

#include "report/analysis/verdict.hpp"
#include "report/assets.hpp"
#include "report/figures.hpp"
#include "report/page/page.hpp"
#include "report/plots/svg.hpp"

namespace convtune {
namespace {

std::string coverage_note(const ChoiceTotal& total, std::size_t solved) {
  return total.layers == solved ? "" : fmt::format("on {} of {} layers", total.layers, solved);
}

/// A bar's length is its ratio, not its time, which may cover fewer layers than its neighbour's.
std::string choice_bars(const ModelTotals& totals) {
  double longest = 0;
  for (const ChoiceTotal* total : {&totals.limit, &totals.relaid_cudnn}) {
    if (total->layers > 0) longest = std::max(longest, total->ratio());
  }
  for (const auto& [role, total] : totals.by_role) longest = std::max(longest, total.ratio());
  const auto bar = [&](std::string_view id, std::string_view title, std::string_view meaning,
                       const ChoiceTotal& total) {
    return fill_template("bar.html", fmt::arg("id", id), fmt::arg("title", title), fmt::arg("meaning", meaning),
                         fmt::arg("percent", 100 * total.ratio() / longest),
                         fmt::arg("time", typeset_time(total.time_us)), fmt::arg("ratio", typeset_ratio(total.ratio())),
                         fmt::arg("coverage", html_element("small", coverage_note(total, totals.solved))));
  };
  std::string html;
  for (const auto& [role, total] : totals.by_role) {
    if (role == Role::winner && totals.relaid_cudnn.layers > 0)
      html += bar("relaid", "cuDNN, relaid", "cuDNN on NHWC copies, with the time to make them", totals.relaid_cudnn);
    html += bar(name_of(role), title_of(role), description_of(role), total);
  }
  if (totals.limit.layers > 0)
    html += bar("bound", "Measured ceilings", "a direct algorithm at the measured ceilings", totals.limit);
  return html;
}

std::string variants_table(const LayerRefs& layers, const ModelTotals& overall) {
  const std::vector<ModelVariant> variants = split_by_variant(layers);
  if (variants.empty() || overall.solved == 0) return "";
  std::string titles;
  for (const auto& [role, total] : overall.by_role) titles += html_element("th class='number'", title_of(role));
  std::string rows;
  for (const ModelVariant& variant : variants) {
    const ModelTotals totals = total_up(variant.layers);
    rows +=
        fmt::format("<tr><th scope='row'>{}</th><td class='number'>{}</td>", xml_text(variant.title), totals.solved);
    for (const auto& [role, unused] : overall.by_role) {
      const auto found = totals.by_role.find(role);
      rows += found == totals.by_role.end()
                  ? "<td class='number'>–</td>"
                  : fmt::format("<td class='number'>{}{}</td>", typeset_time(found->second.time_us),
                                html_element("small", coverage_note(found->second, totals.solved)));
    }
    rows += "</tr>\n";
  }
  return fill_template("variants.html", fmt::arg("titles", titles), fmt::arg("rows", rows));
}

}  // namespace

std::string verdict_html(const LayerRefs& layers) {
  const ModelVerdict verdict = judge_model(layers);
  const ModelTotals& totals = verdict.totals;
  return fill_template("verdict.html", fmt::arg("headline", xml_text(verdict.headline)),
                       fmt::arg("findings", html_elements("p", verdict.findings)),
                       fmt::arg("bars", choice_bars(totals)), fmt::arg("variants", variants_table(layers, totals)),
                       fmt::arg("caveats", html_elements("li", verdict.caveats)));
}

}  // namespace convtune
