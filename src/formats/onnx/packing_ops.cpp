// Small codes in a stream of bits. A group of codes is the digits of one number, and the bits of
// those numbers fill the words of a row, lowest first.

#include <bit>

#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

struct Grouping {
  explicit Grouping(N n) {
    if (n.has("bits") == (n.has("radix") || n.has("group_size")))
      throw Error("it needs either 'bits', or 'radix' and 'group_size'");
    const std::int64_t bits = n.integer("bits", 1);
    if (bits < 1 || bits > 8) throw Error("its bits must be from 1 to 8, not ", bits);
    radix = n.has("bits") ? std::int64_t{1} << bits : n.integer("radix");
    size = n.has("bits") ? 1 : n.integer("group_size");
    if (radix < 2 || radix > 256) throw Error("its radix must be from 2 to 256, not ", radix);
    if (size < 1) throw Error("its group_size must be positive, not ", size);
    std::int64_t power = 1;
    while (std::ssize(powers) < size) {
      powers.push_back(power);
      if (__builtin_mul_overflow(power, radix, &power))
        throw Error("a group of ", size, " codes of radix ", radix, " does not fit in int64");
    }
    width = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(power - 1)));
  }

  std::int64_t radix;
  std::int64_t size;
  std::int64_t width;  ///< The bits of one group.
  Ints powers;         ///< Of the radix, for each code of a group.
};

Expr rounded_up_quotient(const Expr& a, const Expr& b) { return floor_divide(a + b - 1, b); }

Expr with_last_axes(N n, const Expr& x, std::int64_t replaced, const Exprs& sizes) {
  return n.reshape(x, n.concat({n.shape(x)[Expr::slice({}, -replaced)], Expr::list(sizes)}));
}

/// Each run of digits along the last axis as one int64. The row is cut or padded to `count` runs.
Expr from_digits(N n, const Expr& digits, const Expr& count, const Ints& powers) {
  const Expr missing = count * powers.size() - n.size(digits, -1);
  const Expr whole =
      n.op("pad", {digits, Expr::list({Expr::list({0, missing})})}, {{"axis", -1}, {"crop", true}});
  const Expr runs = with_last_axes(n, whole, 1, {count, powers.size()});
  return n.op("sum", {n.cast(runs, DType::Int64) * powers}, {{"axis", -1}});
}

/// The reverse, as uint8.
Expr to_digits(N n, const Expr& numbers, const Expr& powers, std::int64_t radix) {
  const Expr wide = n.cast(numbers, DType::Int64).at({Expr::ellipsis(), {}});
  const Expr digits = n.cast(floor_divide(wide, powers) % radix, DType::UInt8);
  return with_last_axes(n, digits, 2, {size_from(n, digits, -2)});
}

Ints powers_of_two(std::int64_t count) {
  Ints powers(count);
  for (std::int64_t i = 0; i < count; ++i) powers[i] = std::int64_t{1} << i;
  return powers;
}

Expr pack(N n) {
  const Grouping grouping(n);
  const DType dtype = n.dtype("output_type", DType::UInt8);
  if (dtype != DType::UInt8 && dtype != DType::UInt32)
    throw Error("its output_type must be uint8 or uint32, not ", dtype);
  const auto word_bits = static_cast<std::int64_t>(8 * size_of(dtype));
  const std::int64_t axis = n.integer("axis", -1);
  const Expr codes = n.op("moveaxis", {n.input(0), axis, -1});
  const Expr groups =
      from_digits(n, codes, rounded_up_quotient(n.size(codes, -1), grouping.size), grouping.powers);
  const Expr bits = to_digits(n, groups, powers_of_two(grouping.width), 2);
  const Expr words = from_digits(n, bits, rounded_up_quotient(n.size(bits, -1), word_bits),
                                 powers_of_two(word_bits));
  return n.op("moveaxis", {n.cast(words, dtype), -1, axis});
}

Expr unpack(N n) {
  const Grouping grouping(n);
  const std::int64_t axis = n.integer("axis", -1);
  const Expr& count = n.input(1);
  const Expr given = n.op("moveaxis", {n.input(0), axis, -1});
  const Expr word_bits =
      n.cast(n.where(n.op("has_dtype", {given, DType::UInt8}), 8, 32), DType::Int64);
  const Expr group_count = rounded_up_quotient(count, grouping.size);
  const Expr length = rounded_up_quotient(group_count * grouping.width, word_bits);
  const Expr words =
      n.op("ensure_shape",
           {given, n.concat({n.shape(given)[Expr::slice({}, -1)], Expr::list({length})})});
  const Expr bits = to_digits(n, words, n.op("left_shift", {1, n.op("range", {word_bits})}), 2);
  const Expr groups = from_digits(n, bits, group_count, powers_of_two(grouping.width));
  const Expr codes = to_digits(n, groups, grouping.powers, grouping.radix);
  return n.op("moveaxis", {codes.at({Expr::ellipsis(), Expr::slice({}, count)}), -1, axis});
}

}  // namespace

void add_packing_translations(Translations& table) {
  table.add_exact("Pack", pack);
  table.add_exact("Unpack", unpack);
}

}  // namespace tsrun::onnx
