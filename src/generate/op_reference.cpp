#include "generate/op_reference.h"

#include <algorithm>

#include "core/text.h"
#include "ops/registry.h"

namespace tsrun::generate {
namespace {

constexpr std::string_view opening =
    R"(<!-- Generated from src/ops/library. tsrun-internals(7) says how to write it again. -->

# NAME

tsrun-ops - the ops that a model can call

# DESCRIPTION

An op is called in an expression, or named by the `op` of a long form; see **tsrun-model**(5). A
parameter with `=` may be left out, and those after `*` are given by name. `tsrun ops OP` prints one
entry.

Each entry ends with an example. To try one that needs no model, pass it to `tsrun eval`:

```sh
tsrun eval 'roll([1, 2, 3], 1)'
```

In the results, floats are rounded to four significant digits, and commas separate the results of an
op that has several.
)";

constexpr std::string_view closing = R"(
# SEE ALSO

**tsrun**(1), **tsrun-model**(5), **tsrun-numpy**(7), **tsrun-training**(7)
)";

std::string upper_case(std::string_view text) {
  std::string upper;
  for (const char c : text) upper += c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return upper;
}

/// The registry's texts are plain, apart from their `code`. Their * and < are arithmetic.
std::string as_markdown(std::string_view text) {
  std::string markdown;
  bool is_code = false;
  for (const char c : text) {
    if (c == '`') is_code = !is_code;
    if (!is_code && std::string_view("\\*<[").find(c) != std::string_view::npos) markdown += '\\';
    markdown += c;
  }
  return markdown;
}

std::string code(std::string_view text) { return cat("`", text, "`"); }

std::string aliases(const Op& op) {
  std::vector<std::string> names;
  std::ranges::transform(op.aliases, std::back_inserter(names), code);
  return names.empty() ? "" : cat(" Also spelt ", join(names), ".");
}

/// Neighbours that take the same share a description: "`x`, `y`: tensor, float."
std::string parameters(const Op& op) {
  std::string text;
  for (std::size_t i = 0; i < op.params.size(); ++i) {
    const Param& param = op.params[i];
    const bool shares = i + 1 < op.params.size() && describe(op.params[i + 1]) == describe(param);
    text += cat(" ", code(param.name), param.alias.empty() ? "" : cat(" (", code(param.alias), ")"),
                shares ? "," : cat(": ", describe(param), "."));
  }
  return text.empty() ? "" : cat(" ", text, "\n");
}

/// Indented, so that it continues the op's entry.
std::string example_paragraph(const OpExample& example) {
  const std::string outcome =
      cat(code(example.expression), " gives ",
          example.result.empty() ? "no value" : code(example.result), ".\n");
  if (example.model.empty()) return cat("\n    ", outcome);
  return cat("\n    With this model, ", outcome, "\n    ```yaml\n    ",
             join(split(example.model, '\n'), "\n    "), "\n    ```\n");
}

}  // namespace

std::string op_reference() {
  std::string page(opening);
  std::string_view group;
  for (const Op& op : registry().all()) {
    if (op.group != group) page += cat("\n# ", upper_case(op.group), "\n");
    group = op.group;
    page += cat("\n", code(op.signature()), "\n: ", as_markdown(op.doc), aliases(op), "\n",
                parameters(op), example_paragraph(op.example));
  }
  return cat(page, closing);
}

}  // namespace tsrun::generate
