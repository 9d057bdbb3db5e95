#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/half.h"

namespace tsrun {

enum class DType : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  String,
  // These are only for storage: see small_types.h.
  Int2,
  Int4,
  UInt2,
  UInt4,
  Float4E2M1,
  Float8E4M3,
  Float8E4M3UZ,
  Float8E5M2,
  Float8E5M2UZ,
  Float8E8M0,
};

/// All but the small ones.
inline constexpr std::array all_dtypes = {
    DType::Bool,     DType::Int8,    DType::Int16,   DType::Int32,  DType::Int64,
    DType::UInt8,    DType::UInt16,  DType::UInt32,  DType::UInt64, DType::Float16,
    DType::BFloat16, DType::Float32, DType::Float64, DType::String};

/// An element of a string tensor. It is a plain pointer so that kernels can move strings as they
/// move numbers; the tensor keeps the text alive. Null is the empty string.
using StringRef = const std::string*;

constexpr bool is_signed_integer(DType t) { return t >= DType::Int8 && t <= DType::Int64; }
constexpr bool is_unsigned_integer(DType t) { return t >= DType::UInt8 && t <= DType::UInt64; }
constexpr bool is_integer(DType t) { return is_signed_integer(t) || is_unsigned_integer(t); }
constexpr bool is_float(DType t) { return t >= DType::Float16 && t <= DType::Float64; }
constexpr bool is_half(DType t) { return t == DType::Float16 || t == DType::BFloat16; }
constexpr bool is_byte(DType t) { return t == DType::Int8 || t == DType::UInt8; }
constexpr bool is_number(DType t) { return is_integer(t) || is_float(t); }
constexpr bool is_small(DType t) { return t > DType::String; }
constexpr bool is_small_float(DType t) { return t > DType::UInt4; }
constexpr bool is_small_integer(DType t) { return is_small(t) && !is_small_float(t); }

/// What kernels take the elements for. A small one has a byte: an integer's value, or a float's
/// bits.
constexpr DType held_as(DType t) {
  if (!is_small(t)) return t;
  return t <= DType::Int4 ? DType::Int8 : DType::UInt8;
}

/// Calls `f` with a zero of the C++ type that holds one element of `dtype`.
template <class F>
constexpr decltype(auto) with_element_type(DType dtype, F&& f) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type
  switch (held_as(dtype)) {
    case DType::Bool: return f(bool{});
    case DType::Int8: return f(std::int8_t{});
    case DType::Int16: return f(std::int16_t{});
    case DType::Int32: return f(std::int32_t{});
    case DType::Int64: return f(std::int64_t{});
    case DType::UInt8: return f(std::uint8_t{});
    case DType::UInt16: return f(std::uint16_t{});
    case DType::UInt32: return f(std::uint32_t{});
    case DType::UInt64: return f(std::uint64_t{});
    case DType::Float16: return f(Float16{});
    case DType::BFloat16: return f(BFloat16{});
    case DType::Float32: return f(float{});
    case DType::Float64: return f(double{});
    default: break;
  }
  // NOLINTEND(bugprone-branch-clone)
  return f(StringRef{});
}

/// The dtype whose elements are held as `T`.
template <class T>
inline constexpr DType dtype_of = [] {
  for (const DType dtype : all_dtypes) {
    if (with_element_type(dtype, []<class U>(U) { return std::is_same_v<T, U>; })) return dtype;
  }
  __builtin_unreachable();
}();

/// Bytes per element.
constexpr std::size_t size_of(DType dtype) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a string element is a pointer
  return with_element_type(dtype, []<class T>(T) { return sizeof(T); });
}

/// Of an element in a file that packs them.
constexpr int bit_width_of(DType dtype) {
  if (dtype == DType::Int2 || dtype == DType::UInt2) return 2;
  return is_small(dtype) && dtype <= DType::Float4E2M1 ? 4 : 8 * static_cast<int>(size_of(dtype));
}

std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
/// In the order of the enum.
std::vector<std::string> dtype_names();

}  // namespace tsrun
