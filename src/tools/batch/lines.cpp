#include "tools/batch/lines.h"

#include <algorithm>

#include "core/error.h"

namespace tsrun::batch {

bool Lines::has_next(bool waits) {
  while (at_ >= text_.size()) {
    if (!read_more(waits)) return false;
  }
  return true;
}

bool Lines::read_more(bool waits) {
  try {
    if (has_ended_ || (!waits && !stream_->is_ready())) return false;
    const bool ended_in_return = text_.ends_with('\r');
    text_.clear();
    has_ended_ = !stream_->read(text_);
    at_ = ended_in_return && text_.starts_with('\n') ? 1 : 0;
    return !has_ended_;
  } catch (Error& error) {
    error.in_file(cat(name_, ":", next_number_));
    throw;
  }
}

std::string_view Lines::peek() const {
  const std::string_view rest = std::string_view(text_).substr(at_);
  return {rest.begin(), std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; })};
}

std::string_view Lines::take() {
  const std::string_view line = peek();
  at_ += line.size();
  at_ += std::string_view(text_).substr(at_).starts_with("\r\n") ? 2 : 1;
  ++next_number_;
  return line;
}

}  // namespace tsrun::batch
