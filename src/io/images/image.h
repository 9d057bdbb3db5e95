#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/tensor.h"

// PNG, JPEG and WebP. Channels are grey, grey and alpha, RGB or RGBA, and are converted as
// TensorFlow does. Gamma and colour profiles are ignored.

namespace tsrun {

enum class ImageFormat : std::uint8_t { Png, Jpeg, WebP };

std::optional<ImageFormat> image_format(std::string_view bytes);

/// If `bytes` are an image of a kind that is not read: throws an Error that names the kind.
void refuse_other_images(std::string_view bytes);

/// [height, width, channels] that decode_image gives, from the header alone.
/// channels 0 = as stored.
Shape image_shape(std::string_view bytes, int channels);

/// channels 0..4; dtype uint8 or uint16. Samples are scaled to the whole range of the dtype. As in
/// TensorFlow, the pixels stand as they are stored.
Tensor decode_image(std::string_view bytes, int channels = 0, DType dtype = DType::UInt8);

/// The image as a viewer shows it: turned as its EXIF orientation says, and with all its bits.
Tensor decode_upright(std::string_view bytes, int channels = 0);

/// uint8 or uint16 [h, w] or [h, w, 1..4]; compression -1..9.
std::string encode_png(const Tensor& image, int compression = -1);

}  // namespace tsrun
