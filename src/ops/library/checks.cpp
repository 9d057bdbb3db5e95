// Ops that print or fail. A test is computed on the device, and its data come to the host only if
// it fails.

#include <limits>

#include "ops/library/conditionals.h"
#include "ops/library/host_calls.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;
using Show = decltype(Services::show);
using Explain = std::function<std::string(const std::vector<Tensor>&, const Show&)>;

std::vector<Value> data_of(Call& call) {
  std::vector<Value> values;
  if (!call.has("data")) return values;
  const Datum& data = call.datum("data");
  for (const Datum& item : as_literal(data) ? std::span(&data, 1) : items_of(data))
    values.push_back(to_value(call.builder(), item));
  return values;
}

std::string listed(std::span<const Tensor> tensors, const Show& show) {
  std::vector<std::string> texts;
  for (const Tensor& tensor : tensors) texts.push_back(show(tensor));
  return join(texts, " ");
}

Datum print(Call& call) {
  OpContext& context = call.context();
  const Value input = call.tensor("input_");
  const std::vector<Value> data = call.has("data") ? data_of(call) : std::vector{input};
  std::string message = printable(call.text("message"));
  if (!message.empty() && !message.ends_with(' ') && !data.empty()) message += ' ';
  const auto write = [services = context.services(), message,
                      count = data.size()](const std::vector<Tensor>& given) {
    services.print(cat(message, listed(std::span(given).first(count), services.show), "\n"));
  };
  context.effects().require(host_effect(context, call.builder(), "print", data, write));
  return input;
}

/// A token may end inside a character, which then reads as U+FFFD until the next one completes it.
std::string_view whole_characters(std::string_view text) {
  constexpr std::string_view replacement = "\xef\xbf\xbd";
  while (text.ends_with(replacement)) text.remove_suffix(replacement.size());
  return text;
}

std::string printable_lines(std::string_view text) {
  std::string shown;
  for (std::size_t end = 0; (end = text.find_first_of("\n\t")) != std::string_view::npos;
       text.remove_prefix(end + 1))
    shown += printable(text.substr(0, end)) + text[end];
  return shown + printable(text);
}

Datum echo(Call& call) {
  const std::vector<Value> texts = {call.tensor("text"), call.tensor("since")};
  for (const std::string_view name : {"text", "since"}) {
    if (!call.builder().require(equals(call.tensor(name).count(), 1)))
      throw call.error(name, "must be one string, not ", call.tensor(name).shape());
  }
  const auto write = [print = call.context().services().print](const std::vector<Tensor>& given) {
    const std::string_view text = whole_characters(given[0].string_at(0));
    const std::string_view shown = whole_characters(given[1].string_at(0));
    if (text.size() > shown.size()) print(printable_lines(text.substr(shown.size())));
  };
  call.context().effects().require(
      host_effect(call.context(), call.builder(), "echo", texts, write));
  return texts[0];
}

/// Fails unless `holds` is true throughout. `explain` gets `data` and then `holds`.
void require(Call& call, Value holds, std::vector<Value> data, const Explain& explain) {
  OpContext& context = call.context();
  const std::string message = call.text("message");
  data.push_back(holds);
  const auto fail = [show = context.services().show, message, explain,
                     count = data.size()](std::vector<Tensor> given) {
    given.resize(count);
    throw Error(message, message.empty() ? "" : ": ", explain(given, show))
        .as(Error::Kind::Runtime);
  };
  const Value all = reduce(Reduction::Min, holds, axis_range(0, holds.rank()));
  context.effects().require(only_if(
      !all, host_effect(context, call.builder(), "assert", data, fail, prim::Host::Effect::Fails)));
}

std::int64_t first_false(const Tensor& holds) {
  return std::ranges::find(holds.elements<bool>(), false) - holds.elements<bool>().begin();
}

std::string place_of(const Tensor& holds) {
  if (holds.rank() == 0) return "";
  return cat(" at ", unravel(first_false(holds), holds.shape()), " (",
             std::ranges::count(holds.elements<bool>(), false), " of ", holds.count(),
             " elements fail)");
}

Tensor element_of(const Tensor& tensor, std::int64_t index) {
  return {{tensor.dtype(), {}},
          {tensor.storage(), tensor.storage().get() + index * size_of(tensor.dtype())}};
}

Op comparison(std::string_view name, std::string_view doc, std::string_view symbol,
              Value (*test)(Value, Value)) {
  const auto lower = [=](Call& call) {
    const Value holds = test(call.tensor("x"), call.tensor("y"));
    require(call, holds,
            {broadcast_to(call.tensor("x"), holds.shape()),
             broadcast_to(call.tensor("y"), holds.shape())},
            [symbol](const std::vector<Tensor>& given, const Show& show) {
              const std::int64_t index = first_false(given[2]);
              return cat("the assertion ", show(element_of(given[0], index)), " ", symbol, " ",
                         show(element_of(given[1], index)), " is false", place_of(given[2]));
            });
    return Datum();
  };
  const DTypeSet accepts = symbol == "==" ? dtypes::any : dtypes::ordered;
  return {name,
          {},
          doc,
          {tensor("x", accepts), tensor("y", accepts), text("message").otherwise("")},
          lower};
}

Datum lower_assert(Call& call) {
  require(call, call.tensor("condition"), data_of(call),
          [](const std::vector<Tensor>& given, const Show& show) {
            return cat("the assertion is false", place_of(given.back()),
                       given.size() > 1 ? ": " : "",
                       listed(std::span(given).first(given.size() - 1), show));
          });
  return {};
}

Datum check_numerics(Call& call) {
  const Value x = call.tensor("tensor");
  if (!is_float(x.dtype())) return x;
  require(call, abs(x) < std::numeric_limits<double>::infinity(), {x},
          [](const std::vector<Tensor>& given, const Show& /*show*/) {
            const double value = given[0].number_at(first_false(given[1]));
            return cat("the tensor holds ",
                       value > 0   ? "Inf"
                       : value < 0 ? "-Inf"
                                   : "NaN",
                       place_of(given[1]));
          });
  return x;
}

Datum unavailable(Call& call) {
  if (!call.context().services().load) throw LeftOut();  // The model is only checked.
  throw Error(call.text("message")).hint(call.text("hint"));
}

}  // namespace

void add_check_ops(Registry& ops) {
  const Param message = text("message").otherwise("");
  const Param data = tensors("data").apart().or_none();
  ops.add({.name = "print",
           .doc = "Gives its input, and prints the message and the data (by default the input) on "
                  "standard error.",
           .params = {tensor("input_"), data, message},
           .lower = print},
          {R"(print([1, 2], message="x is") * 10)", "[10, 20]"});
  ops.add(
      {.name = "echo",
       .doc = "Gives a string, and writes it to standard error at once, with no line end. For a "
              "text that grows in a loop, pass the previous text as `since`, and only the new part "
              "is written.",
       .params = {tensor("text", dtypes::strings), tensor("since", dtypes::strings).otherwise("")},
       .lower = echo},
      {R"(echo("Hello, world", since="Hello"))", R"("Hello, world")"});
  ops.add({.name = "assert",
           .doc = "Fails and shows the data unless every element of the condition is true. It has "
                  "no value.",
           .params = {tensor("condition", dtypes::bools), data, message},
           .lower = lower_assert},
          {R"(assert(1 > 2, message="too small"))", "error: too small: the assertion is false"});
  ops.add(comparison("assert_equal", "Fails unless x == y for every element. It has no value.",
                     "==", equal),
          {"assert_equal([1, 2], [1, 3])",
           "error: the assertion 2 == 3 is false at [1] (1 of 2 elements fail)"});
  ops.add(comparison("assert_less", "Fails unless x < y for every element. It has no value.", "<",
                     [](Value x, Value y) { return x < y; }),
          {"assert_less(3, 2)", "error: the assertion 3 < 2 is false"});
  ops.add(comparison("assert_greater", "Fails unless x > y for every element. It has no value.",
                     ">", [](Value x, Value y) { return y < x; }),
          {"assert_greater(2, 3)", "error: the assertion 2 > 3 is false"});
  ops.add(
      {.name = "check_numerics",
       .doc = "Gives the tensor, and fails if it holds a NaN or an infinity.",
       .params = {tensor("tensor", dtypes::numbers), message},
       .lower = check_numerics},
      {"check_numerics([1, inf])", "error: the tensor holds Inf at [1] (1 of 2 elements fail)"});
  ops.add({.name = "unavailable",
           .doc = "Stands for a node of a converted model that cannot run. A run that needs it "
                  "fails with the message.",
           .params = {text("message"), text("hint").otherwise(""), callee("inputs").or_none()},
           .lower = unavailable},
          {R"(unavailable("this node was not converted"))", "error: this node was not converted"});
}

}  // namespace tsrun
