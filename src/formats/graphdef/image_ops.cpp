// Decoding, resizing and cutting images, and choosing among boxes.

#include "formats/graphdef/translations.h"

namespace tsrun::graphdef {
namespace {

/// Places are rounded as in TensorFlow, in float32, since that decides which pixel is the nearest.
Expr nearest_along(N n, const Expr& x, const Expr& size, int axis) {
  const Expr old_size = n.size(x, axis);
  const Expr aligns = (size > 1) & n.flag("align_corners");
  const auto span = [&](const Expr& pixels) {
    return n.cast(n.where(aligns, pixels - 1, pixels), DType::Float64);
  };
  const Expr scale = n.cast(span(old_size) / span(size), DType::Float32);
  const Expr steps = n.cast(n.op("range", {size}), DType::Float32);
  const Expr places = (n.flag("half_pixel_centers") ? steps + 0.5 : steps) * scale;
  const Expr nearest = n.cast(n.flag("align_corners") ? places + 0.5 : places, DType::Int64);
  return n.op("gather", {x, n.op("minimum", {nearest, old_size - 1})}, {{"axis", axis}});
}

/// `method` is nearest, linear or cubic.
Expr resize(N n, const Expr& images, const Expr& size, const std::string& method) {
  const Expr x = n.ensure_shape(images, Ints(4, -1));
  const Expr sizes = n.ensure_shape(n.cast(size, DType::Int64), Ints{2});
  n.require(n.op("all", {sizes > 0}), "the size must be positive");
  if (method == "nearest") return nearest_along(n, nearest_along(n, x, sizes[0], 1), sizes[1], 2);
  const bool is_centred = n.flag("half_pixel_centers");
  const char* unaligned = is_centred ? "half_pixel" : "asymmetric";
  NodeWriter::Keywords keywords = {
      {"sizes", sizes},
      {"axis", Ints{1, 2}},
      {"method", method},
      {"coordinates", n.flag("align_corners") ? "align_corners" : unaligned}};
  if (method == "cubic") keywords.emplace_back("tabulated", true);
  if (method == "cubic" && is_centred)
    keywords.insert(keywords.end(), {{"cubic_coefficient", -0.5}, {"exclude_outside", true}});
  return n.op("interpolate", {n.cast(x, DType::Float32)}, keywords);
}

/// `like` has the shape and the dtype of the original images.
Expr resize_gradient(N n, const Expr& like, const std::string& method) {
  const Expr size = n.shape(n.input(0))[Expr::slice(1, 3)];
  return n.gradient(
      like, [&](const Expr& x) { return resize(n, x, size, method); }, n.input(0));
}

Expr nearest_gradient(N n) {
  const Expr shape = n.op("shape", {n.input(0)});
  const Expr original = n.concat({shape[Expr::slice({}, 1)], n.input(1), shape[Expr::slice(3)]});
  return resize_gradient(n, n.cast_like(n.op("zeros", {original}), n.input(0)), "nearest");
}

Expr as_column(const Expr& vector) { return vector.at({Expr::slice(), Expr()}); }

/// Each new pixel along an axis is the mean of the old ones that it covers, by their shares.
Expr average_along(N n, const Expr& images, int axis) {
  const Expr old_size = n.size(images, axis);
  const Expr size = n.cast(n.input(1)[axis - 1], DType::Int64);
  // In units of which both kinds of pixel have a whole number.
  const Expr starts = as_column(n.op("range", {size})) * old_size;
  const Expr places =
      floor_divide(starts, size) + n.op("range", {floor_divide(old_size, size) + 2});
  const Expr overlap = n.op("minimum", {(places + 1) * size, starts + old_size}) -
                       n.op("maximum", {places * size, starts});
  const Expr pixels =
      n.op("gather", {images, n.op("minimum", {places, old_size - 1})}, {{"axis", axis}});
  const Expr shares = n.op("align", {overlap / old_size, pixels}, {{"axis", axis}});
  return n.op("sum", {n.where(shares > 0, pixels * shares, 0)}, {{"axis", axis + 1}});
}

Expr resize_area(N n) {
  if (n.flag("align_corners")) throw TfNode::unsupported("align_corners");
  const Expr images = n.cast(n.ensure_shape(n.input(0), Ints(4, -1)), DType::Float32);
  return average_along(n, average_along(n, images, 1), 2);
}

/// Where the pixels of the crops lie along one axis of the images: [boxes, size].
struct CropAxis {
  CropAxis(N n, int axis) {
    const Expr last = n.cast(n.size(n.input(0), axis + 1) - 1, DType::Float32);
    const Expr start = as_column(n.input(1).at({Expr::slice(), axis}));
    const Expr end = as_column(n.input(1).at({Expr::slice(), axis + 2}));
    const Expr size = n.cast(n.input(3)[axis], DType::Float32);
    const Expr spread = start * last + n.op("range", {size}) * ((end - start) * last / (size - 1));
    const Expr exact = n.where(size > 1, spread, (start + end) * last / 2);
    is_inside = (exact >= 0) & (exact <= last);
    place = n.where(is_inside, exact, 0);
  }

  Expr is_inside;
  Expr place;
};

Expr crop_and_resize(N n) {
  const CropAxis rows(n, 0);
  const CropAxis columns(n, 1);
  const Expr all = Expr::slice();
  const Expr y = rows.place.at({all, all, Expr()});
  const Expr x = columns.place.at({all, Expr(), all});
  const auto pixels = [&](const Expr& row, const Expr& column) {
    return n.cast(n.input(0).at({n.input(2).at({all, Expr(), Expr()}), n.cast(row, DType::Int32),
                                 n.cast(column, DType::Int32)}),
                  DType::Float32);
  };
  const auto between = [&](const Expr& place, const std::function<Expr(const Expr&)>& at) {
    if (n.text("method", "bilinear") == "nearest") return at(place + 0.5);
    const Expr low = at(place);
    return low + (at(n.op("ceil", {place})) - low) * (place % 1).at({Expr::ellipsis(), Expr()});
  };
  const Expr crops = between(y, [&](const Expr& row) {
    return between(x, [&](const Expr& column) { return pixels(row, column); });
  });
  return n.where(rows.is_inside.at({all, all, Expr(), Expr()}) &
                     columns.is_inside.at({all, Expr(), all, Expr()}),
                 crops, n.number("extrapolation_value", 0));
}

std::int64_t setting_for(N n, std::string_view name, int axis) {
  const Ints values = n.integers(name).value_or(Ints());
  if (values.size() != 4 || values[axis] < 1 || values[axis] > INT32_MAX)
    throw Error("its ", name, " must be 4 positive numbers, not ", values);
  return values[axis];
}

/// Replaces an axis of the images by two: the patches along it, and the pixels of each.
Expr patches_along(N n, const Expr& x, int axis) {
  const std::int64_t size = setting_for(n, "ksizes", axis);
  const std::int64_t stride = setting_for(n, "strides", axis);
  const std::int64_t rate = setting_for(n, "rates", axis);
  const std::int64_t reach = (size - 1) * rate + 1;
  const Expr length = n.size(x, axis);
  const Expr count = floor_divide(length - (n.text("padding") == "SAME" ? 1 : reach), stride) + 1;
  const Expr missing = n.op("maximum", {(count - 1) * stride + reach - length, 0});
  const Expr before = floor_divide(missing, 2);
  const Expr padded =
      n.op("pad", {x, Expr::list({Expr::list({before, missing - before})})}, {{"axis", axis}});
  const Expr places =
      as_column(n.op("range", {count})) * stride + n.op("range", {Tensor::scalar(size)}) * rate;
  return n.op("gather", {padded, places}, {{"axis", axis}});
}

Expr extract_patches(N n) {
  const Expr cut = patches_along(n, patches_along(n, n.input(0), 2), 1);
  const Expr s = n.shape(cut);
  return n.reshape(n.op("transpose", {cut, Ints{0, 1, 3, 2, 4, 5}}),
                   Expr::list({s[0], s[1], s[3], s[2] * s[4] * s[5]}));
}

/// The first version has its threshold as an attribute.
Expr suppress_boxes(N n) {
  Exprs arguments = n.inputs();
  if (arguments.size() == 3) arguments.emplace_back(n.number("iou_threshold", 0.5));
  return n.cast(n.reshape(n.op("non_max_suppression", arguments), Ints{-1}), DType::Int32);
}

}  // namespace

void add_image_translations(Translations& table) {
  table.add({"ResizeBilinear"}, [](N n) { return resize(n, n.input(0), n.input(1), "linear"); });
  table.add({"ResizeBicubic"}, [](N n) { return resize(n, n.input(0), n.input(1), "cubic"); });
  table.add({"ResizeNearestNeighbor"},
            [](N n) { return resize(n, n.input(0), n.input(1), "nearest"); });
  table.add({"ResizeBilinearGrad"}, [](N n) { return resize_gradient(n, n.input(1), "linear"); });
  table.add({"ResizeBicubicGrad"}, [](N n) { return resize_gradient(n, n.input(1), "cubic"); });
  table.add({"ResizeNearestNeighborGrad"}, nearest_gradient);
  table.add({"ResizeArea"}, resize_area);
  table.add({"CropAndResize"}, crop_and_resize);
  table.add({"ExtractImagePatches"}, extract_patches);
  table.add({"NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3"}, suppress_boxes);
  table.add({"DecodePng", "DecodeJpeg"}, [](N n) {
    if (n.integer("ratio", 1) != 1) throw TfNode::unsupported("ratio");
    if (!n.flag("fancy_upscaling", true)) throw TfNode::unsupported("fancy_upscaling");
    return n.op("decode_image",
                {n.input(0), n.integer("channels", 0), n.dtype("dtype", DType::UInt8)});
  });
  table.add({"EncodePng"}, [](N n) {
    return n.op("encode_png", {n.input(0), n.integer("compression", -1)});
  });
}

}  // namespace tsrun::graphdef
