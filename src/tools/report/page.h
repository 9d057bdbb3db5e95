#pragma once

#include <string>
#include <vector>

namespace tsrun {

/// A report for a pull request or a browser. All that it is given is text, and never markup.
class Page {
 public:
  using Row = std::vector<std::string>;

  /// The extension of `path` chooses Markdown or HTML.
  Page(std::string path, const std::string& title);

  /// Throws unless a page can be written under that name.
  static void check_name(const std::string& path);

  void heading(const std::string& text);
  void paragraph(const std::string& text);
  /// The first row has the headings.
  void table(const std::vector<Row>& rows);
  void code(const std::string& text);
  /// One of plots.h. Markdown leaves it out.
  void plot(const std::string& caption, const std::string& svg);

  void write() const;

 private:
  std::string path_;
  bool is_html_;
  std::string text_;
};

}  // namespace tsrun
