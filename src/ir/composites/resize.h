#pragma once

#include "ir/builder.h"
#include "ir/composites/inputs.h"

namespace tsrun {
namespace composite {

/// Its first input with some axes in other sizes. It is float32 or float64, unless the method is
/// Nearest. If it crops, the second is the scalar for places outside.
struct Resize {
  enum class Method : std::uint8_t { Nearest, Linear, Cubic };
  enum class Coordinates : std::uint8_t {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    TfHalfPixel,
    Crop
  };
  enum class Rounding : std::uint8_t { HalfDown, HalfUp, Floor, Ceil, ByScale };

  struct Axis {
    std::int64_t number;
    Dim old_size;
    Dim size;
    std::optional<double> scale;  ///< Unless it is the ratio of the sizes.
    double start = 0;             ///< Of the region to crop, as fractions of the axis.
    double end = 1;

    bool stays() const {
      return size == old_size && scale.value_or(1) == 1 && start == 0 && end == 1;
    }
  };

  /// How a result is made of the old elements, along any axis.
  struct Filter {
    Method method;
    Coordinates coordinates;
    Rounding rounding;
    double cubic;
    bool antialias;
    bool excludes_outside;
    bool is_tabulated;

    bool widens() const { return antialias && method != Method::Nearest; }
  };

  Filter filter;
  std::vector<Axis> axes;

  std::vector<Value> decompose(const Inputs& inputs) const;
};

}  // namespace composite

/// Works out now what is the same in every run, so that a device needs no float64 for it.
inline Value as_table(Value x) {
  Builder& builder = x.builder();
  return builder.is_constant(x) ? builder.constant(builder.read(x)) : x;
}

}  // namespace tsrun
