#include "io/text/markup.h"
#include "tools/show/picture.h"

namespace tsrun {
namespace {

/// For a label in Graphviz's HTML-like form, in which a backslash still starts an escape. It cannot
/// have an empty element.
std::string label_markup(const std::string& text) {
  std::string out;
  for (const char c : xml_text(printable(text))) out += c == '\\' ? "\\\\" : cat(c);
  return out.empty() ? " " : out;
}

std::string small(const std::string& text, std::string_view colour) {
  return cat(R"(<tr><td><font point-size="10" color=")", colour, "\">", label_markup(text),
             "</font></td></tr>");
}

std::string box_line(const Picture::Box& box, std::size_t number) {
  std::string rows = cat("<tr><td><b>", label_markup(box.title), "</b></td></tr>",
                         small(box.caption(), "#39424e"));
  for (const std::string& note : box.notes) rows += small(note, "#66717f");
  return cat("n", number, R"( [label=<<table border="0" cellspacing="0" cellpadding="1">)", rows,
             "</table>>, fillcolor=\"", box.fill(), "\", color=\"", box.outline(), "\"",
             box.look == Picture::Box::Look::Scope ? ", penwidth=2" : "", "];\n");
}

std::string cluster(const Picture::Frame& frame, std::size_t number, const std::string& inside) {
  return cat("  subgraph cluster_", number, " {\n  label=<", label_markup(frame.title),
             R"(>; labeljust=l; fontsize=11; style="rounded,filled"; color="#a9bfdc"; )",
             "fillcolor=\"#3f73b50d\";\n", inside, "  }\n");
}

}  // namespace

std::string to_dot(const Picture& picture) {
  const std::string contents = nested_text(
      picture, [&](std::size_t box) { return "  " + box_line(picture.boxes[box], box); },
      [&](std::size_t frame, const std::string& inside) {
        return cluster(picture.frames[frame], frame, inside);
      });
  // The best places can take Graphviz minutes to find where long arrows are many.
  const char* limit = picture.arrows.size() > 100 ? ", nslimit=2" : "";
  std::string text = cat(
      "digraph model {\n  graph [label=<", label_markup(picture.title),
      R"(>, labelloc=t, fontname="Helvetica", fontsize=15, fontcolor="#39424e", nodesep=0.3, )",
      "ranksep=0.32, pad=0.2", limit, "];\n",
      R"(  node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=12, margin="0.14,0.05"];)",
      "\n  edge [color=\"#8591a0\", arrowsize=0.7];\n", contents);
  for (const auto& [from, to] : picture.arrows) text += cat("  n", from, " -> n", to, ";\n");
  return text + "}\n";
}

}  // namespace tsrun
