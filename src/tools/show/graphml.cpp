#include <numeric>

#include "io/text/markup.h"
#include "tools/show/picture.h"

namespace tsrun {
namespace {

constexpr std::string_view head = R"(<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="http://graphml.graphdrawing.org/xmlns http://www.yworks.com/xml/schema/graphml/1.1/ygraphml.xsd">
<key id="name" for="node" attr.name="name" attr.type="string"/>
<key id="op" for="node" attr.name="op" attr.type="string"/>
<key id="type" for="node" attr.name="type" attr.type="string"/>
<key id="look" for="node" yfiles.type="nodegraphics"/>
<key id="line" for="edge" yfiles.type="edgegraphics"/>
<graph id="model" edgedefault="directed">
)";

constexpr std::int64_t character_width = 7;
constexpr std::int64_t line_height = 16;
constexpr std::int64_t padding = 16;
constexpr std::int64_t gap = 60;

struct Rectangle {
  std::int64_t x = 0;
  std::int64_t y = 0;
  std::int64_t width = 0;
  std::int64_t height = 0;

  std::string geometry() const {
    return cat("<y:Geometry x=\"", x, "\" y=\"", y, "\" width=\"", width, "\" height=\"", height,
               "\"/>");
  }
};

std::vector<std::string> lines_of(const Picture::Box& box) {
  std::vector<std::string> lines = {box.title, box.caption()};
  lines.insert(lines.end(), box.notes.begin(), box.notes.end());
  for (std::string& line : lines) line = printable(line);
  return lines;
}

/// The row of each box: below all that leads to it. Folded scopes can form a cycle, which is cut.
std::vector<int> find_rows(const Picture& picture) {
  std::vector<std::vector<int>> sources(picture.boxes.size());
  for (const auto& [from, to] : picture.arrows) sources[to].push_back(from);
  std::vector<int> rows(sources.size(), -1);
  std::vector<bool> is_seen(sources.size());
  std::vector<int> stack(sources.size());
  std::iota(stack.rbegin(), stack.rend(), 0);
  while (!stack.empty()) {
    const int box = stack.back();
    if (!is_seen[box]) {
      is_seen[box] = true;
      std::ranges::copy_if(sources[box], back_inserter(stack),
                           [&](int one) { return !is_seen[one]; });
      continue;
    }
    stack.pop_back();
    if (rows[box] >= 0) continue;
    rows[box] = 0;
    for (const int source : sources[box]) rows[box] = std::max(rows[box], rows[source] + 1);
  }
  return rows;
}

/// yEd lays nothing out by itself, and would pile the boxes up in one place.
std::vector<Rectangle> place_boxes(const Picture& picture) {
  const std::vector<int> rows = find_rows(picture);
  std::vector<Rectangle> places;
  std::map<int, std::int64_t> row_widths;
  std::int64_t tallest = 0;
  for (const Picture::Box& box : picture.boxes) {
    const std::vector<std::string> lines = lines_of(box);
    std::size_t longest = 0;
    for (const std::string& line : lines) longest = std::max(longest, character_count(line));
    std::int64_t& row_width = row_widths[rows[places.size()]];
    places.push_back({.x = row_width,
                      .width = static_cast<std::int64_t>(longest) * character_width + padding,
                      .height = std::ssize(lines) * line_height + padding});
    row_width += places.back().width + gap;
    tallest = std::max(tallest, places.back().height);
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    places[i].x -= row_widths[rows[i]] / 2;
    places[i].y = rows[i] * (tallest + gap);
  }
  return places;
}

/// yEd takes a label that starts with <html> for markup.
std::string label_text(const std::string& text) {
  return cat(lower_case(text).starts_with("<html") ? " " : "", xml_text(text));
}

std::string data(std::string_view key, const std::string& xml) {
  return cat("<data key=\"", key, "\">", xml, "</data>");
}

std::string box_element(const Picture::Box& box, std::size_t number, const Rectangle& place) {
  const std::string look =
      cat("<y:ShapeNode>", place.geometry(), "<y:Fill color=\"", box.fill(),
          R"(" transparent="false"/><y:BorderStyle type="line" width="1.0" color=")", box.outline(),
          "\"/><y:NodeLabel>", label_text(join(lines_of(box), "\n")),
          R"(</y:NodeLabel><y:Shape type="roundrectangle"/></y:ShapeNode>)");
  return cat("<node id=\"n", number, "\">", data("name", xml_text(box.name)),
             data("op", xml_text(box.what)), data("type", xml_text(box.type)), data("look", look),
             "</node>\n");
}

std::string frame_element(const Picture::Frame& frame, std::size_t number,
                          const std::string& inside) {
  const std::string look = cat(
      R"(<y:ProxyAutoBoundsNode><y:Realizers active="0"><y:GroupNode>)",
      R"(<y:Fill color="#f5f8fc" transparent="false"/><y:BorderStyle type="line" width="1.0" color="#a9bfdc"/>)",
      R"(<y:NodeLabel modelName="internal" modelPosition="t">)", label_text(printable(frame.title)),
      R"(</y:NodeLabel><y:Shape type="roundrectangle"/><y:State closed="false"/>)",
      "</y:GroupNode></y:Realizers></y:ProxyAutoBoundsNode>");
  return cat("<node id=\"s", number, R"(" yfiles.foldertype="group">)", data("look", look),
             "\n<graph id=\"s", number, ":\" edgedefault=\"directed\">\n", inside,
             "</graph></node>\n");
}

}  // namespace

std::string to_graphml(const Picture& picture) {
  const std::vector<Rectangle> places = place_boxes(picture);
  const std::string contents = nested_text(
      picture, [&](std::size_t box) { return box_element(picture.boxes[box], box, places[box]); },
      [&](std::size_t frame, const std::string& inside) {
        return frame_element(picture.frames[frame], frame, inside);
      });
  std::string text = cat(head, contents);
  const std::string line = data(
      "line", R"(<y:PolyLineEdge><y:Arrows source="none" target="standard"/></y:PolyLineEdge>)");
  for (int number = 0; const auto& [from, to] : picture.arrows) {
    text += cat("<edge id=\"e", number++, "\" source=\"n", from, "\" target=\"n", to, "\">", line,
                "</edge>\n");
  }
  return text + "</graph>\n</graphml>\n";
}

}  // namespace tsrun
