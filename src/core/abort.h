#pragma once

#include <cstdint>

#include "core/error.h"

namespace tsrun {

/// A failure for which no single node is to blame. It is no Error, so that the code which collects
/// those and goes on lets it pass.
class Abort : public std::exception {
 public:
  enum class Cause : std::uint8_t {
    Size,    ///< The model is past a fixed limit.
    Time,    ///< See core/time_limit.h.
    Memory,  ///< A plan does not fit in the host's memory.
    Device,  ///< An OpenCL device failed, or a plan does not fit in it.
  };

  Abort(Cause cause, Error error) : cause_(cause), error_(std::move(error)) {
    error_.as(cause == Cause::Size ? Error::Kind::BadInput : Error::Kind::Runtime);
  }

  const char* what() const noexcept override { return error_.what(); }
  Cause cause() const { return cause_; }
  /// Whether the model alone is to blame, so that other files and cases may go on.
  bool is_about_model() const { return cause_ == Cause::Size || cause_ == Cause::Memory; }
  const Error& error() const { return error_; }
  Error& error() { return error_; }

 private:
  Cause cause_;
  Error error_;
};

}  // namespace tsrun
