#pragma once

#include "io/csv/line_stream.h"

namespace tsrun::batch {

/// The lines of a stream, one at a time and without their ends.
class Lines {
 public:
  /// `name` is for errors.
  Lines(std::string name, std::unique_ptr<csv::LineStream> stream)
      : name_(std::move(name)), stream_(std::move(stream)) {}

  /// Whether there is a next one. Unless it `waits`, that may be false only for now.
  bool has_next(bool waits);
  bool has_ended() const { return has_ended_; }

  /// After has_next(). A line lasts until that is called again.
  std::string_view peek() const;
  std::string_view take();

  /// That of the next one, from 1.
  std::int64_t next_number() const { return next_number_; }
  const std::string& name() const { return name_; }
  std::optional<double> progress() const { return stream_->progress(); }

 private:
  bool read_more(bool waits);

  std::string name_;
  std::unique_ptr<csv::LineStream> stream_;
  std::string text_;  ///< Whole lines.
  std::size_t at_ = 0;
  std::int64_t next_number_ = 1;
  bool has_ended_ = false;
};

}  // namespace tsrun::batch
