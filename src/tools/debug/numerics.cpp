#include "tools/debug/numerics.h"

#include <cmath>

#include "io/tensors/tensor_text.h"
#include "tools/debug/summary.h"

namespace tsrun {
namespace {

/// The first NaN, or else the first infinity that no input has in that place, or else the first.
std::int64_t worst_element(const NonFinite& finding) {
  const Tensor& tensor = finding.value;
  std::int64_t worst = -1;
  bool is_passed_on = true;
  for (std::int64_t i = 0, count = tensor.count(); i < count; ++i) {
    if (std::isnan(tensor.number_at(i))) return i;
    if (!is_passed_on || !std::isinf(tensor.number_at(i))) continue;
    is_passed_on = std::ranges::any_of(finding.inputs, [&](const NamedTensor& input) {
      return is_float(input.tensor.dtype()) && input.tensor.shape() == tensor.shape() &&
             std::isinf(input.tensor.number_at(i));
    });
    if (worst < 0 || !is_passed_on) worst = i;
  }
  return worst;
}

std::string headline(const NonFinite& finding, const std::string& what) {
  switch (finding.source) {
    case NonFinite::Source::Op: return cat(finding.subject, " makes ", what);
    case NonFinite::Source::Gradient:
      return cat("the gradient of ", finding.subject, " makes ", what);
    case NonFinite::Source::Update:
      return cat("the variable '", finding.subject, "' is given ", what);
    case NonFinite::Source::Fed: return cat("the feed holds ", what);
    case NonFinite::Source::Variable: return cat("the variable starts with ", what);
    case NonFinite::Source::Result: break;
  }
  return cat("the result holds ", what,
             ", after an infinity came in from a constant or an initial value");
}

}  // namespace

Error explain(const NonFinite& finding) {
  const Tensor& value = finding.value;
  const std::int64_t index = worst_element(finding);
  const double number = value.number_at(index);
  const std::string place = value.rank() == 0 ? "" : cat(" at ", unravel(index, value.shape()));
  Error error(headline(finding, (std::isnan(number) ? "NaN"
                                 : number > 0       ? "inf"
                                                    : "-inf") +
                                    place));
  if (value.rank() > 0) {
    error.note(cat(finding.source == NonFinite::Source::Gradient ? "gradient: " : "value: ",
                   summary_line(value)),
               {});
  }
  for (const auto& [name, input] : finding.inputs) {
    const bool is_aligned = input.rank() > 0 && input.shape() == value.shape();
    error.note(cat("input", name.empty() ? "" : " ", name, ": ", summary_line(input),
                   is_aligned ? cat(";", place, " it is ", element_text(input, index)) : ""),
               {});
  }
  return error.at(finding.span).as(Error::Kind::Runtime);
}

}  // namespace tsrun
