#include "ops/op.h"

#include "core/text.h"

namespace tsrun {
namespace {

std::string spell(const Param::Default& value) {
  return std::visit(Overloaded{[](std::monostate) -> std::string { return "None"; },
                               [](bool flag) -> std::string { return flag ? "true" : "false"; },
                               [](const char* text) { return cat("\"", text, "\""); },
                               [](auto number) { return cat(number); }},
                    value);
}

}  // namespace

std::string Op::signature() const {
  std::vector<std::string> parts;
  bool keywords_only = false;
  for (const Param& param : params) {
    if (param.is_keyword_only && !keywords_only) parts.emplace_back("*");
    keywords_only = keywords_only || param.is_keyword_only;
    parts.push_back(cat(param.name, param.fallback ? "=" + spell(*param.fallback) : ""));
  }
  return cat(name, "(", join(parts), ")");
}

std::string describe(const Param& param) {
  switch (param.kind) {
    case Param::Kind::Tensor: return cat("tensor, ", param.accepts.description);
    case Param::Kind::Tensors: return cat("list of tensors, ", param.accepts.description);
    case Param::Kind::Integer: return "integer";
    case Param::Kind::Integers: return "integer or list of integers";
    case Param::Kind::Number: return "number";
    case Param::Kind::Flag: return "true or false";
    case Param::Kind::Text: return "text";
    case Param::Kind::DType: return "dtype";
    case Param::Kind::Variable: return "variable, or list of them";
    case Param::Kind::Sources: return "node or variable, or list of them";
    case Param::Kind::Callee: return "function or expression, run only if needed";
    case Param::Kind::Index: break;
  }
  return "list of integers, slices, tensors, None and ...";
}

}  // namespace tsrun
