#include "tools/report/page.h"

#include "core/text.h"
#include "io/file.h"
#include "io/text/markup.h"

namespace tsrun {
namespace {

constexpr std::string_view style = R"(
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: 0.2rem 1.2rem 0.2rem 0; border-bottom: 1px solid #8884; overflow-wrap: anywhere; }
pre { background: #8882; padding: 0.8rem; overflow-x: auto; font-size: 13px; }
figure { margin: 1.5rem 0; }
svg { max-width: 100%; height: auto; font-size: 12px; fill: currentColor; }
)";

/// Also keeps GitHub from making mentions and references of it.
std::string markdown_text(std::string_view text) {
  std::string out;
  for (const char c : printable(text)) {
    if (std::string_view("\\`*_[]<>|&~$#").find(c) != std::string_view::npos) out += '\\';
    out += c;
    if (c == '@' || c == '#') out += "<!---->";
  }
  return out;
}

}  // namespace

Page::Page(std::string path, const std::string& title)
    : path_(std::move(path)), is_html_(has_extension(path_, {".html"})) {
  text_ = is_html_ ? cat("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta "
                         "name=\"viewport\" content=\"width=device-width\">\n<title>",
                         xml_text(title), "</title>\n<style>", style, "</style>\n<h1>",
                         xml_text(title), "</h1>\n")
                   : cat("## ", markdown_text(title), "\n");
}

void Page::check_name(const std::string& path) {
  require_extension(path, "--report writes Markdown or HTML", {".md", ".html"});
}

void Page::heading(const std::string& text) {
  text_ +=
      is_html_ ? cat("<h2>", xml_text(text), "</h2>\n") : cat("\n### ", markdown_text(text), "\n");
}

void Page::paragraph(const std::string& text) {
  text_ += is_html_ ? cat("<p>", xml_text(text), "</p>\n") : cat("\n", markdown_text(text), "\n");
}

void Page::table(const std::vector<Row>& rows) {
  text_ += is_html_ ? "<table>\n" : "\n";
  for (const Row& row : rows) {
    const bool is_first = &row == rows.data();
    text_ += is_html_ ? "<tr>" : "|";
    for (const std::string& cell : row)
      text_ += is_html_ ? cat(is_first ? "<th>" : "<td>", xml_text(cell))
                        : cat(" ", markdown_text(cell), " |");
    text_ += "\n";
    if (is_first && !is_html_) text_ += cat("|", join(Row(row.size(), " --- |"), ""), "\n");
  }
  if (is_html_) text_ += "</table>\n";
}

void Page::code(const std::string& text) {
  std::string fence = "```";
  while (text.find(fence) != std::string::npos) fence += '`';
  text_ += is_html_ ? cat("<pre>", xml_text(text), "</pre>\n")
                    : cat("\n", fence, "\n", text, text.ends_with('\n') ? "" : "\n", fence, "\n");
}

void Page::plot(const std::string& caption, const std::string& svg) {
  if (is_html_ && !svg.empty())
    text_ +=
        cat("<figure>\n<figcaption>", xml_text(caption), "</figcaption>\n", svg, "</figure>\n");
}

void Page::write() const { write_file(path_, {text_}); }

}  // namespace tsrun
