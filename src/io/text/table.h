#pragma once

#include <string>
#include <vector>

namespace tsrun {

/// Aligned columns for a terminal.
class Table {
 public:
  /// A heading that starts with > stands over a column that is aligned to the right.
  explicit Table(std::vector<std::string> headings);

  void add(const std::vector<std::string>& cells);
  std::string text() const;

 private:
  std::vector<bool> to_the_right_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace tsrun
