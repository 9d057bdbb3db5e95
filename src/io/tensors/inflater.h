#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "core/error.h"

struct z_stream_s;

namespace tsrun {

/// Unpacks deflate streams a piece at a time, with zlib.
class Inflater {
 public:
  enum class Header : std::uint8_t { None, Zlib, Gzip };

  explicit Inflater(Header header);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater();

  /// Moves `packed` past what it takes, and returns how much of `room` it has filled. After the end
  /// of a stream it starts on another, as the members of a gzip file need. Throws if it is corrupt.
  std::size_t unpack(std::string_view& packed, std::span<char> room);

  bool is_at_end() const { return is_at_end_; }

  /// For input that runs out anywhere else.
  Error truncation() const;

 private:
  std::unique_ptr<z_stream_s> stream_;
  std::uint64_t taken_ = 0;
  std::uint64_t given_ = 0;
  bool is_at_end_ = false;
};

}  // namespace tsrun
