#include "report/plots/chart.hpp"

#include "report/assets.hpp"
#include "report/terminal/table.hpp"

namespace convtune {
namespace {

// The margins around a plot, in pixels. assets/report.css leaves the same.
constexpr double kChartLeft = 48;
constexpr double kChartAbove = 30;
constexpr double kChartBelow = 48;

constexpr double kSheetWidth = 900;
constexpr double kSheetPadding = 24;
constexpr double kSheetPlotWidth = 740;
constexpr double kSheetLine = 20;
constexpr std::size_t kSheetCharacters = 110;

std::string tick_text(double value) {
  if (value >= 1e4 && value < 1e6) return fmt::format("{:g}k", value / 1e3);
  return value >= 1e6 && value < 1e9 ? fmt::format("{:g}M", value / 1e6) : fmt::format("{:g}", value);
}

/// Moves `y` to below the legend.
std::string sheet_legend(const std::vector<LegendItem>& legend, double& y) {
  constexpr double character_width = 6.6;
  std::string svg;
  double x = kSheetPadding;
  for (const LegendItem& item : legend) {
    const double width = 44 + character_width * static_cast<double>(text_width(item.text));
    if (x > kSheetPadding && x + width > kSheetWidth - kSheetPadding) {
      x = kSheetPadding;
      y += kSheetLine;
    }
    svg += fmt::format(
        "<svg x='{0:.0f}' y='{1}' width='20' height='14' overflow='visible'>{2}"
        "<text x='26' y='11'>{3}</text></svg>\n",
        x, y, item.sample, xml_text(item.text));
    x += width;
  }
  y += kSheetLine;
  return svg;
}

/// Moves `y` to below the chart.
std::string sheet_chart(const Chart& chart, double& y) {
  const auto line = [&](std::string_view text, std::string_view css_class) {
    y += kSheetLine;
    return svg_text(100 * kSheetPadding / kSheetWidth, y, text, fmt::format("class='{}'", css_class));
  };
  std::string svg = line(shorten(chart.title, 80), "heading");
  for (const std::string& text : break_lines(chart.caption, kSheetCharacters))
    svg += line(shorten(text, kSheetCharacters), "caption");
  y += kChartAbove + kSheetLine / 2;
  svg += fmt::format("<svg x='{}' y='{}' width='{}' height='{}' overflow='visible'>\n{}</svg>\n",
                     kSheetPadding + kChartLeft, y, kSheetPlotWidth, chart.height, chart.body);
  y += chart.height + kChartBelow + kSheetLine / 4;
  svg += sheet_legend(chart.legend, y);
  y += kSheetPadding;
  return svg;
}

}  // namespace

LegendItem legend_mark(std::string_view name, std::string text) { return {svg_mark(50, 7, name), std::move(text)}; }

LegendItem legend_line(std::string_view css_class, std::string text) {
  return {svg_line(0, 7, 100, 7, fmt::format("class='{}'", css_class)), std::move(text)};
}

std::string draw_axis_titles(std::string_view x_title, std::string_view y_title, double height) {
  return svg_text(0, -16, y_title, fmt::format("dx='{}' class='axis-title'", -kChartLeft)) +
         svg_text(50, height + 40, x_title, "class='axis-title' text-anchor='middle'");
}

std::string draw_x_label(double x, double height, std::string_view text) {
  return svg_text(x, height + 18, text, "class='tick' text-anchor='middle'");
}

std::string draw_y_label(double y, std::string_view text) {
  return svg_text(0, y + 4, text, "dx='-7' class='tick' text-anchor='end'");
}

std::string draw_y_grid(const LogScale& scale, double unit) {
  std::string svg;
  for (const double tick : ticks_of(scale, 30)) {
    const double y = scale.pixel(tick);
    svg += svg_line(0, y, 100, y, "class='grid'") + draw_y_label(y, tick_text(tick * unit));
  }
  return svg + svg_line(0, scale.first_pixel, 100, scale.first_pixel, "class='axis'");
}

std::string draw_x_grid(const LogScale& scale, double height) {
  std::string svg;
  for (const double tick : ticks_of(scale, 14)) {
    const double x = scale.pixel(tick);
    svg += svg_line(x, 0, x, height, "class='grid'") + draw_x_label(x, height, tick_text(tick));
  }
  return svg;
}

std::string draw_layer_group(std::size_t layer, const std::vector<std::string>& details, std::string_view marks) {
  std::string title;
  for (const std::string& line : details) title += (title.empty() ? "" : "\n") + xml_text(line);
  return fmt::format("<g data-layer='{}'><title>{}</title>\n{}</g>\n", layer, title, marks);
}

std::string chart_html(const Chart& chart) {
  std::string legend;
  for (const LegendItem& item : chart.legend)
    legend += fmt::format("<li><svg width='20' height='14'>{}</svg>{}</li>\n", item.sample, xml_text(item.text));
  return fill_template("chart.html", fmt::arg("title", xml_text(chart.title)),
                       fmt::arg("caption", xml_text(chart.caption)), fmt::arg("height", chart.height),
                       fmt::arg("body", chart.body), fmt::arg("legend", legend));
}

std::string charts_svg(std::span<const Chart> charts) {
  double y = kSheetPadding / 2;
  std::string body = charts.empty() ? sheet_chart({.title = "No results"}, y) : "";
  for (const Chart& chart : charts) body += sheet_chart(chart, y);
  return fill_template("sheet.svg", fmt::arg("width", kSheetWidth), fmt::arg("height", y),
                       fmt::arg("style", report_asset("plot.css")), fmt::arg("marks", report_asset("marks.svg")),
                       fmt::arg("body", body));
}

}  // namespace convtune
