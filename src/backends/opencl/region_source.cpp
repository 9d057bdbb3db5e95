#include "backends/opencl/region_source.h"

#include <bit>
#include <cstring>
#include <numeric>

#include "core/text.h"
#include "ir/scalar_info.h"

namespace tsrun::opencl {
namespace {

using Kind = Term::Kind;

/// Whether OpenCL has the function under the same name, with the same meaning.
bool is_built_in(Scalar function) {
  return function >= Scalar::Sqrt && function <= Scalar::Ceil && function != Scalar::Sigmoid &&
         function != Scalar::Tanh;
}

std::string apply(const Region& region, const Term& term) {
  std::vector<std::string> arguments;
  arguments.reserve(term.arguments.size());
  for (const int argument : term.arguments) arguments.push_back(cat("t", argument));
  const DType operand = region.terms[term.arguments.back()].dtype;
  if (term.function == Scalar::Cast) return converted(arguments[0], operand, term.dtype);
  if (term.function == Scalar::Select)
    return cat(arguments[0], " ? ", arguments[1], " : ", arguments[2]);
  const std::string_view name = info_of(term.function).name;
  return cat(name, is_built_in(term.function) ? "" : cat("_", operand), "(", join(arguments), ")");
}

bool divides(Scalar function) {
  using enum Scalar;
  return function == Divide || function == Remainder || function == FloorDivide ||
         function == FloorMod;
}

/// A statement that reports the fault that `term` can meet, if any.
std::string fault_check(const Region& region, const Term& term, Needs& needs) {
  if (term.kind != Kind::Apply || !is_integer(term.dtype)) return {};
  const bool is_division = divides(term.function);
  if (!is_division && (term.function != Scalar::Power || !is_signed_integer(term.dtype))) return {};
  const Term& second = region.terms[term.arguments[1]];
  if (is_division && second.kind == Kind::Literal && second.bits != 0) return {};
  needs.sites.push_back(
      {is_division ? Fault::DivisionByZero : Fault::NegativeExponent, term.origin, 0});
  return cat("  if (t", term.arguments[1], is_division ? " == 0" : " < 0",
             ") report(faults, launch, ", needs.sites.size() - 1, ", 0);\n");
}

/// Whether it is one of the few numbers that a compiler simplifies a formula for.
bool is_plain(const Term& term) {
  if (term.dtype != DType::Float32 && term.dtype != DType::Float64) return term.bits <= 2;
  const double value = term.dtype == DType::Float64
                           ? std::bit_cast<double>(term.bits)
                           : std::bit_cast<float>(static_cast<std::uint32_t>(term.bits));
  return value == 0 || value == 1 || value == -1 || value == 2 || value == 0.5;
}

/// A division or a power is much cheaper if the compiler knows this term.
bool is_worth_knowing(const Region& region, int index) {
  return std::ranges::any_of(region.terms, [&](const Term& user) {
    if (user.kind != Kind::Apply) return false;
    return user.function == Scalar::Power ? std::ranges::count(user.arguments, index) > 0
                                          : divides(user.function) && user.arguments[1] == index;
  });
}

std::string from_bits(DType dtype, const std::string& bits) {
  if (dtype == DType::Float32) return cat("as_float((uint)", bits, ")");
  if (dtype == DType::Float64) return cat("as_double(", bits, ")");
  return cat("(", type_name(dtype), ")", bits);
}

std::string constant(const Region& region, int index, Needs& needs) {
  const Term& term = region.terms[index];
  if (is_plain(term) || (!needs.is_small && is_worth_knowing(region, index)))
    return literal(term.dtype, term.bits);
  return from_bits(term.dtype, needs.arguments.constant(static_cast<std::int64_t>(term.bits)));
}

std::string expression(const Region& region, std::size_t index, Needs& needs) {
  const Term& term = region.terms[index];
  const Layout& layout = region.space.layouts[term.layout];
  switch (term.kind) {
    case Kind::Load:
      needs.inputs[term.operand] = term.dtype;
      return cat("in", term.operand, "[", offset(layout, needs.arguments), "]");
    case Kind::Core: return "core";
    case Kind::Position: return offset(layout, needs.arguments);
    case Kind::Size:
      return converted(needs.arguments.number(region.sizes[term.operand]), DType::Int64,
                       term.dtype);
    case Kind::Literal: return constant(region, static_cast<int>(index), needs);
    case Kind::ReduceRow: throw std::logic_error("a reduction of rows is no expression");
    case Kind::Apply: break;
  }
  return apply(region, term);
}

}  // namespace

std::string_view type_name(DType dtype) {
  constexpr std::array names = {"uchar", "char",  "short",  "int",    "long",  "uchar", "ushort",
                                "uint",  "ulong", "ushort", "ushort", "float", "double"};
  return names.at(static_cast<std::size_t>(held_as(dtype)));
}

std::string converted(std::string x, DType from, DType to) {
  if (is_half(from)) {
    x = cat("from_", from, "(", x, ")");
    from = DType::Float32;
  }
  if (is_half(to)) return cat("to_", to, "((float)", x, ")");
  if (to == DType::Bool) return cat(x, " != 0");
  // Not all drivers turn NaN into 0, though the standard says so.
  if (is_float(from) && is_integer(to))
    return cat("isnan(", x, ") ? 0 : convert_", type_name(to), "_sat(", x, ")");
  return cat("(", type_name(to), ")", x);
}

std::string literal(DType dtype, std::uint64_t bits) { return from_bits(dtype, cat(bits, "UL")); }

std::string identity_literal(Reduction reduction, DType dtype) {
  const Tensor start = identity_of(reduction, dtype);
  std::uint64_t bits = 0;
  std::memcpy(&bits, start.data(), start.bytes());
  return literal(dtype, bits);
}

std::string combiner(Reduction reduction, DType dtype) {
  constexpr std::array names = {"add", "multiply", "maximum", "minimum", "", ""};
  return cat(names[static_cast<std::size_t>(reduction)], "_", dtype);
}

std::string coordinates(const Dims& extents, const std::vector<std::size_t>& axes,
                        std::string_view position, Arguments& arguments) {
  std::string text;
  Dim stride = 1;
  for (std::size_t i = axes.size(); i-- > 0;) {
    text += cat("  const INDEX c", axes[i], " = ", position);
    if (stride != 1) text += cat(" / ", arguments.index(stride));
    if (i > 0) text += cat(" % ", arguments.index(extents[axes[i]]));
    if (i > 0) stride *= extents[axes[i]];
    text += ";\n";
  }
  return text;
}

std::string offset(const Layout& layout, Arguments& arguments) {
  const Dim start = layout.offset;
  std::string text =
      cat("(INDEX)", start.is_fixed() && start != 0 ? arguments.constant(start.fixed())
                                                    : arguments.number(start));
  // INDEX is unsigned, so a negative stride wraps around to the right place.
  for (std::size_t axis = 0; axis < layout.strides.size(); ++axis) {
    const Dim stride = layout.strides[axis];
    const bool goes_back = stride.is_fixed() && stride.fixed() < 0;
    if (stride == 0) continue;
    text += cat(goes_back ? " - c" : " + c", axis, " * ",
                arguments.index(goes_back ? -stride : stride));
  }
  return text;
}

std::string statement(const Region& region, std::size_t index, Needs& needs) {
  const Term& term = region.terms[index];
  needs.dtypes.insert(term.dtype);
  const std::string check = fault_check(region, term, needs);
  return cat(check, "  const ", type_name(term.dtype), " t", index, " = ",
             expression(region, index, needs), ";\n");
}

std::string terms(const Region& region, Needs& needs) {
  std::string text;
  for (std::size_t i = 0; i < region.terms.size(); ++i) text += statement(region, i, needs);
  return cat(text, "  const ", type_name(region.dtype()), " value = t", region.terms.size() - 1,
             ";\n");
}

std::vector<std::size_t> first_axes(std::size_t rank) {
  std::vector<std::size_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace tsrun::opencl
