#pragma once

#include <array>
#include <csetjmp>
#include <cstdio>

#include "core/error.h"
#include "core/tensor.h"

// What image.cpp needs from png.cpp, jpeg.cpp and webp.cpp, and what those share.

namespace tsrun {

Shape png_shape(std::string_view bytes, int channels);
Shape jpeg_shape(std::string_view bytes, int channels);
Shape webp_shape(std::string_view bytes, int channels);

/// `type` has the shape that the functions above give.
Tensor decode_png(std::string_view bytes, const TensorType& type);
Tensor decode_jpeg(std::string_view bytes, const TensorType& type);
Tensor decode_webp(std::string_view bytes, const TensorType& type);

/// What a file says of its pixels.
struct ImageFacts {
  DType dtype = DType::UInt8;
  std::string exif;  ///< From the signature below on, or empty.
};

inline constexpr std::string_view exif_signature{"Exif\0\0", 6};

ImageFacts png_facts(std::string_view bytes);
ImageFacts jpeg_facts(std::string_view bytes);
ImageFacts webp_facts(std::string_view bytes);

struct ImageCodec {
  Shape (*shape)(std::string_view bytes, int channels);
  Tensor (*decode)(std::string_view bytes, const TensorType& type);
  ImageFacts (*facts)(std::string_view bytes);
};

/// Throws if none reads these bytes.
ImageCodec codec_for(std::string_view bytes);

inline unsigned grey_of(unsigned red, unsigned green, unsigned blue) {
  return (299 * red + 587 * green + 114 * blue + 500) / 1000;
}

/// Turns the failures of libpng and libjpeg, whose handlers must not return, into Errors. An
/// exception could not be relied on to pass through their C code.
class CodecGuard {
 public:
  explicit CodecGuard(std::string_view subject) : subject_(subject) {}

  /// A failure jumps out of `calls`, which must therefore hold nothing with a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(jump_) != 0) throw failure();
    calls();
  }

  [[noreturn]] void fail(const char* cause) {
    std::snprintf(cause_.data(), cause_.size(), "%s", cause);
    std::longjmp(jump_, 1);
  }

  [[noreturn]] void fail_at_end() {
    is_truncated_ = true;
    fail("the file is truncated");
  }

 private:
  Error failure() const {
    return Error(subject_, ": ", cause_.data())
        .hint(is_truncated_ ? "was a download or a copy cut short?" : "");
  }

  std::string_view subject_;
  std::jmp_buf jump_{};
  std::array<char, 256> cause_{};
  bool is_truncated_ = false;
};

}  // namespace tsrun
