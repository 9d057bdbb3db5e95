#pragma once

#include "core/tensor.h"

namespace tsrun {

enum class PixelFilter : std::uint8_t { Nearest, Bilinear, Bicubic, Lanczos };

/// uint8 [..., height, width, channels] in another size, with the very pixels that Pillow gives:
/// along the rows and then down the columns, in fixed point, and rounded after each.
Tensor resample(const Tensor& images, std::int64_t height, std::int64_t width, PixelFilter filter);

}  // namespace tsrun
