#pragma once

#include "frontend/graph.h"

namespace tsrun {

/// Something written in a call: positional if it has no keyword.
struct WrittenArgument {
  std::string keyword;
  Span keyword_span;
  Operand value;
};

/// The parameter that the argument at `position`, or with `keyword`, would go to. Null if none.
const Param* parameter_for(const Op& op, std::size_t position, std::string_view keyword);

/// Matches arguments to parameters by Python's rules, and throws an ErrorList of all that is wrong.
/// Where an op takes just one list of tensors, they may also be written one by one.
Node::Apply bind_arguments(const Op& op, std::vector<WrittenArgument> written, const Span& call);
Node::Invoke bind_arguments(const Graph& graph, int function, std::vector<WrittenArgument> written,
                            const Span& call);

/// The error for a node whose op is not in `known`.
Error unsupported_op(const std::string& op, const std::vector<std::string>& known,
                     const Span& span);

}  // namespace tsrun
