#include "backends/opencl/region_source.h"

#include <cstring>
#include <numeric>

#include "core/text.h"
#include "ir/scalar_info.h"

namespace tsrun::opencl {
namespace {

using Kind = Term::Kind;

std::string cast(std::string x, DType from, DType to) {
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
  if (term.function == Scalar::Cast) return cast(arguments[0], operand, term.dtype);
  if (term.function == Scalar::Select)
    return cat(arguments[0], " ? ", arguments[1], " : ", arguments[2]);
  const std::string_view name = info_of(term.function).name;
  return cat(name, is_built_in(term.function) ? "" : cat("_", operand), "(", join(arguments), ")");
}

/// A statement that reports the fault that `term` can meet, if any.
std::string guard(const Region& region, const Term& term, Needs& needs) {
  using enum Scalar;
  if (term.kind != Kind::Apply || !is_integer(term.dtype)) return {};
  const Scalar f = term.function;
  const bool divides = f == Divide || f == Remainder || f == FloorDivide || f == FloorMod;
  if (!divides && (f != Power || !is_signed_integer(term.dtype))) return {};
  const Term& second = region.terms[term.arguments[1]];
  if (divides && second.kind == Kind::Literal && second.bits != 0) return {};
  needs.sites.push_back({divides ? Fault::DivisionByZero : Fault::NegativeExponent, term.origin});
  return cat("  if (t", term.arguments[1], divides ? " == 0" : " < 0", ") report(faults, launch, ",
             needs.sites.size() - 1, ", 0);\n");
}

std::string expression(const Region& region, const Term& term, Needs& needs) {
  const Layout& layout = region.space.layouts[term.layout];
  switch (term.kind) {
    case Kind::Load:
      needs.inputs[term.operand] = term.dtype;
      return cat("in", term.operand, "[", offset(layout), "]");
    case Kind::Core: return "core";
    case Kind::Position: return offset(layout);
    case Kind::Size:
    case Kind::Literal: return literal(term.dtype, term.bits);
    case Kind::ReduceRow: throw std::logic_error("a reduction of rows is no expression");
    case Kind::Apply: break;
  }
  return apply(region, term);
}

}  // namespace

std::string_view type_name(DType dtype) {
  constexpr std::array names = {"uchar", "char",  "short",  "int",    "long",  "uchar", "ushort",
                                "uint",  "ulong", "ushort", "ushort", "float", "double"};
  return names.at(static_cast<std::size_t>(dtype));
}

std::string literal(DType dtype, std::uint64_t bits) {
  if (dtype == DType::Float32) return cat("as_float(", bits, "U)");
  if (dtype == DType::Float64) return cat("as_double(", bits, "UL)");
  return cat("(", type_name(dtype), ")", bits, "UL");
}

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

std::string coordinates(const Shape& extents, const std::vector<std::size_t>& axes,
                        std::string_view position) {
  std::string text;
  std::int64_t stride = 1;
  for (std::size_t i = axes.size(); i-- > 0; stride *= extents[axes[i]]) {
    text += cat("  const INDEX c", axes[i], " = ", position, stride > 1 ? cat(" / ", stride) : "",
                i > 0 ? cat(" % ", extents[axes[i]]) : "", ";\n");
  }
  return text;
}

std::string offset(const Layout& layout) {
  // INDEX is unsigned, so a negative stride wraps around to the right place.
  std::string text = cat("(INDEX)", layout.offset);
  for (std::size_t axis = 0; axis < layout.strides.size(); ++axis) {
    const std::int64_t stride = layout.strides[axis];
    if (stride != 0) text += cat(stride < 0 ? " - c" : " + c", axis, " * ", std::abs(stride));
  }
  return text;
}

std::string statement(const Region& region, std::size_t index, Needs& needs) {
  const Term& term = region.terms[index];
  needs.dtypes.insert(term.dtype);
  const std::string check = guard(region, term, needs);
  return cat(check, "  const ", type_name(term.dtype), " t", index, " = ",
             expression(region, term, needs), ";\n");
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
