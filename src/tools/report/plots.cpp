#include "tools/report/plots.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "io/text/markup.h"

namespace tsrun {
namespace {

constexpr std::string_view blue = "#3b7dd8";
constexpr std::string_view red = "#d8553b";

std::string svg(double width, double height, const std::string& inside) {
  return cat("<svg role=\"img\" width=\"", width, "\" height=\"", height, "\" viewBox=\"0 0 ",
             width, " ", height, "\">\n", inside, "</svg>\n");
}

std::string label(double x, double y, std::string_view anchor, std::string_view text,
                  int degrees = 0) {
  return cat("<text transform=\"translate(", fixed(x, 1), " ", fixed(y, 1), ") rotate(", degrees,
             ")\" dy=\"0.35em\" text-anchor=\"", anchor, "\">", xml_text(text), "</text>\n");
}

struct Box {
  double x;
  double y;
  double width;
  double height;

  std::string filled(std::string_view colour, double opacity, std::string_view tip = "") const {
    return cat("<rect x=\"", fixed(x, 2), "\" y=\"", fixed(y, 2), "\" width=\"", fixed(width, 2),
               "\" height=\"", fixed(height, 2), "\" fill=\"", colour, "\" fill-opacity=\"",
               fixed(opacity, 2), "\">",
               tip.empty() ? "" : cat("<title>", xml_text(tip), "</title>"), "</rect>\n");
  }
};

/// A plot whose values go from `lowest` at the bottom to `highest`.
struct Chart {
  static constexpr Box area = {100, 10, 800, 180};
  static constexpr double foot = area.y + area.height + 14;

  double lowest;
  double highest;

  double y_of(double value) const {
    return area.y + area.height * (highest > lowest ? (highest - value) / (highest - lowest) : 0.5);
  }

  std::string around(const std::string& marks, const std::string& first,
                     const std::string& last) const {
    // Enough to tell cosines near 1 apart.
    int digits = 3;
    while (digits < 12 && significant(lowest + (highest - lowest) / 4, digits) ==
                              significant(highest - (highest - lowest) / 4, digits))
      ++digits;
    std::string inside;
    for (const double value : {lowest, (lowest + highest) / 2, highest})
      inside += Box{area.x, y_of(value), area.width, 1}.filled("#888", 0.3) +
                label(area.x - 6, y_of(value), "end", significant(value, digits + 1));

    return svg(area.x + area.width + 10, foot + 12,
               inside + marks + label(area.x, foot, "start", first) +
                   label(area.x + area.width, foot, "end", last));
  }
};

/// Its end, which tells layers and long names apart best.
std::string shortened(const std::string& name, std::size_t longest) {
  const std::string text = printable(name);
  std::size_t start = text.size() > longest ? text.size() - longest : 0;
  while (start < text.size() && (text[start] & 0xc0) == 0x80) ++start;
  return start == 0 ? text : "…" + text.substr(start);
}

/// Shorter ones first, which puts numbers in order.
std::vector<std::string> classes_to_show(const Confusion& confusion) {
  constexpr std::size_t most = 20;
  std::map<std::string, std::pair<std::int64_t, std::int64_t>> weights;  // Its misses, and all.
  for (const auto& [pair, count] : confusion.counts()) {
    for (const std::string& name : {pair.first, pair.second}) {
      weights[name].first += pair.first != pair.second ? count : 0;
      weights[name].second += count;
    }
  }
  std::vector<std::string> classes;
  classes.reserve(weights.size());
  for (const auto& entry : weights) classes.push_back(entry.first);
  std::ranges::stable_sort(classes, std::greater<>(),
                           [&](const std::string& name) { return weights.at(name); });
  classes.resize(std::min(classes.size(), most));
  std::ranges::sort(classes, {},
                    [](const std::string& name) { return std::pair(name.size(), name); });
  return classes;
}

}  // namespace

std::string plot_by_row(const RowSeries& series) {
  Chart chart{HUGE_VAL, -HUGE_VAL};
  std::int64_t rows = 0;
  for (const RowSeries::Stretch& stretch : series.stretches()) {
    chart = {std::fmin(chart.lowest, stretch.lowest), std::fmax(chart.highest, stretch.highest)};
    rows += stretch.rows;
  }
  if (chart.lowest > chart.highest) return {};
  const double step = Chart::area.width / static_cast<double>(rows);
  std::string marks;
  for (std::int64_t done = 0; const auto& [lowest, highest, total, count] : series.stretches()) {
    const double x = Chart::area.x + step * static_cast<double>(done);
    const double width = step * static_cast<double>(count);
    const double mean = total / static_cast<double>(count);
    const std::string tip = cat(count == 1 ? "row " : cat("rows ", done + 1, " to "), done + count,
                                ": ", significant(mean, 4));
    done += count;
    if (std::isnan(mean)) {
      marks += Box{x, Chart::area.y, width, Chart::area.height}.filled(red, 0.3, tip);
      continue;
    }
    marks += Box{x, chart.y_of(highest), width, chart.y_of(lowest) - chart.y_of(highest)}.filled(
        blue, 0.2, tip);
    marks += Box{x, chart.y_of(mean) - 1.5, width, 3}.filled(blue, 1, tip);
  }
  if (rows > std::ssize(series.stretches()))
    marks += label(Chart::area.x + Chart::area.width / 2, Chart::foot, "middle",
                   "dark: the mean of neighbouring rows; light: their range");
  return chart.around(marks, "row 1", cat("row ", rows));
}

std::string plot_bars(const std::vector<std::pair<std::string, double>>& bars) {
  constexpr std::size_t longest_name = 56;
  Chart chart{0, 0};
  for (const auto& [name, value] : bars)
    chart.highest = std::max(chart.highest, std::isfinite(value) ? value : 1);
  if (chart.highest == 0) return {};
  const double step = Chart::area.width / static_cast<double>(bars.size());
  std::string marks;
  std::string name_of_highest;
  for (double x = Chart::area.x; const auto& [name, value] : bars) {
    const double top = chart.y_of(std::fmin(value, chart.highest));
    marks += Box{x, top, std::max(0.85 * step, 1.5), chart.y_of(0) - top}.filled(
        value < chart.highest ? blue : red, 1, cat(name, ": ", significant(value, 3)));
    if (value == chart.highest) {
      const bool is_left = x < Chart::area.x + Chart::area.width / 2;
      name_of_highest = label(is_left ? x + step + 4 : x - 4, top + 10, is_left ? "start" : "end",
                              shortened(name, longest_name));
    }
    x += step;
  }
  return chart.around(marks + name_of_highest, shortened(bars.front().first, longest_name),
                      shortened(bars.back().first, longest_name));
}

std::string plot_confusion(const Confusion& confusion) {
  constexpr std::size_t longest_name = 14;
  constexpr double cell = 38;
  const std::vector<std::string> classes = classes_to_show(confusion);
  if (classes.empty()) return {};
  const double margin =
      20 + 7 * static_cast<double>(std::min(classes.back().size(), longest_name + 1));
  const auto count_of = [&](const std::string& row, const std::string& column) {
    const auto found = confusion.counts().find({row, column});
    return found != confusion.counts().end() ? static_cast<double>(found->second) : 0;
  };
  const bool is_upright = classes.back().size() > 4;
  std::string inside;
  double y = margin;
  for (const std::string& row : classes) {
    inside += label(margin - 6, y + cell / 2, "end", shortened(row, longest_name)) +
              label(y + cell / 2, margin - 8, is_upright ? "start" : "middle",
                    shortened(row, longest_name), is_upright ? -90 : 0);
    double all = 0;
    for (const std::string& column : classes) all += count_of(row, column);
    for (double x = margin; const std::string& column : classes) {
      const double count = count_of(row, column);
      inside +=
          Box{x, y, cell - 1, cell - 1}.filled(count == 0      ? "#888"
                                               : row == column ? blue
                                                               : red,
                                               count == 0 ? 0.08 : 0.15 + 0.6 * count / all,
                                               cat(row, " as ", column, ": ", fixed(count, 0)));
      if (count > 0)
        inside += label(x + cell / 2, y + cell / 2, "middle",
                        count < 10'000 ? fixed(count, 0) : fixed(count / 1000, 0) + "k");
      x += cell;
    }
    y += cell;
  }
  return svg(y, y, inside);
}

}  // namespace tsrun
