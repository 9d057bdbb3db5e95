#pragma once

#include "kernels/cpu/panels.h"
#include "kernels/cpu/stored_matmul.h"

namespace tsrun::cpu {

/// Rows of a left operand, each of which is contiguous.
struct LeftRows {
  const std::byte* first;
  std::int64_t stride;  ///< In bytes.
  std::int64_t count;
  int zero;  ///< Of 8-bit integers.

  const std::byte* operator[](std::int64_t row) const { return first + row * stride; }
};

/// One way to multiply a band of rows by panels.
class StoredArithmetic {
 public:
  struct Sizes {
    PanelFormat format;
    std::int64_t strip_rows;
    std::int64_t tile_panels;
    std::int64_t band_rows;
    std::int64_t row_bytes;               ///< Once it is prepared.
    bool takes_rows_as_they_are = false;  ///< Preparing only copies them.
    std::int64_t row_room = 1;  ///< How many times `row_bytes` preparing may use for each.
  };

  explicit StoredArithmetic(const Sizes& own) : sizes(own) {}
  virtual ~StoredArithmetic() = default;

  /// Puts the rows into the form that multiply() reads.
  virtual void prepare(std::byte* out, const LeftRows& rows) const = 0;
  virtual void multiply(const PanelProduct& product, const LeftRows& rows) const = 0;

  const Sizes sizes;
};

/// The fastest that the shape allows, in the current instruction sets.
std::unique_ptr<StoredArithmetic> arithmetic_for(const StoredShape& shape);

}  // namespace tsrun::cpu
