#include "report/page/html.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/problem_text.hpp"
#include "report/analysis/advice.hpp"
#include "report/assets.hpp"
#include "report/figures.hpp"
#include "report/page/layer_data.hpp"
#include "report/page/page.hpp"
#include "report/page/verdict_html.hpp"
#include "report/plots/roofline.hpp"
#include "report/plots/sweep_charts.hpp"

namespace convtune {
namespace {

std::string device_facts(const LayerRefs& layers) {
  double calls = 0;
  std::set<std::string> formats;
  for (const LayerResult* result : layers) {
    calls += static_cast<double>(result->layer.count);
    formats.insert(format_name(result->layer.problem));
  }
  std::vector facts{count_of(layers.size(), "layer") + ", " + count_of(calls, "call"),
                    formats.size() > 3 ? fmt::format("{} types and layouts", formats.size())
                                       : fmt::format("{}", fmt::join(formats, ", ")),
                    versions_text(layers)};
  std::erase(facts, "");
  return fmt::format("{}", fmt::join(facts, " · "));
}

std::string sweeps_html(const LayerRefs& layers, std::size_t device) {
  constexpr std::size_t shown_at_once = 4;
  const SweepCharts sweeps = sweep_charts(layers);
  if (sweeps.charts.empty()) return "";
  std::string first;
  std::string rest;
  for (std::size_t i = 0; i < sweeps.charts.size(); ++i)
    (i < shown_at_once ? first : rest) += chart_html(sweeps.charts[i]);
  const std::string left_out = sweeps.left_out == 0
                                   ? ""
                                   : fmt::format("Not drawn: {}. To see one, report on a file with only its rows.",
                                                 count_of(sweeps.left_out, "further slice"));
  return fill_template("sweeps.html", fmt::arg("device", device), fmt::arg("first", first), fmt::arg("rest", rest),
                       fmt::arg("hidden", rest.empty() ? "hidden" : ""),
                       fmt::arg("left_out", html_element("p class='aside'", left_out)));
}

std::string advice_links(const Advice& advice, const LayerRefs& layers) {
  const auto named = std::span(advice.layers).first(std::min<std::size_t>(advice.layers.size(), 3));
  std::string links;
  for (const std::size_t index : named) {
    const Layer& layer = layers[index]->layer;
    const bool has_namesake =
        std::ranges::count(named, layer.name, [&](std::size_t i) { return layers[i]->layer.name; }) > 1;
    links += html_element(fmt::format("button data-layer='{}'", index),
                          has_namesake ? to_text(layer.problem) : label_of(layer));
  }
  if (named.size() == advice.layers.size()) return links;
  return links + fmt::format("<button data-layers='{}'>Show all {}</button>", fmt::join(advice.layers, " "),
                             advice.layers.size());
}

std::string advice_html(const LayerRefs& layers) {
  constexpr std::array kinds{"Warning", "Gain", "Note"};
  std::string html;
  for (const Advice& advice : advise(layers)) {
    html += fill_template("advice.html", fmt::arg("kind", kinds.at(static_cast<std::size_t>(advice.kind))),
                          fmt::arg("title", xml_text(advice.title)), fmt::arg("text", xml_text(advice.text)),
                          fmt::arg("details", html_elements("li", advice.details)),
                          fmt::arg("links", advice_links(advice, layers)));
  }
  return html.empty() ? "<li>Nothing in these measurements calls for a change.</li>" : html;
}

std::string device_html(const DeviceResults& device, std::size_t index) {
  const LayerRefs& layers = device.layers;
  const std::string sweeps = sweeps_html(layers, index);
  return fill_template("device.html", fmt::arg("device", index), fmt::arg("title", xml_text(device.title)),
                       fmt::arg("facts", xml_text(device_facts(layers))), fmt::arg("verdict", verdict_html(layers)),
                       fmt::arg("roofline", chart_html(roofline_chart(layers))), fmt::arg("sweeps", sweeps),
                       fmt::arg("sweeps_hidden", sweeps.empty() ? "hidden" : ""),
                       fmt::arg("advice", advice_html(layers)), fmt::arg("data", layer_data_json(layers)));
}

}  // namespace

std::string html_report(std::span<const LayerResult> results, std::string_view title, std::string_view note) {
  std::string devices = results.empty() ? "<p>No results.</p>" : "";
  std::size_t index = 0;
  for (const DeviceResults& device : split_by_device(results)) devices += device_html(device, index++);
  const std::string body =
      fill_template("report.html", fmt::arg("note", html_element("p class='banner' role='note'", note)),
                    fmt::arg("marks", report_asset("marks.svg")), fmt::arg("devices", devices));
  return whole_page(title.empty() ? "Convolution report" : title, body,
                    {"plot.css", "report.css", "layers.css", "dom.js", "format.js", "data.js", "tradeoff.js",
                     "candidates.js", "layers.js", "hover.js", "report.js"});
}

}  // namespace convtune
