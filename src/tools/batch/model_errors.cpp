#include "tools/batch/model_errors.h"

#include "frontend/check.h"

namespace tsrun::batch {
namespace {

/// A node of a binary file has no span.
bool is_at_same_place(const Error& a, const Error& b) {
  if (!a.span()) return a.node() && a.node() == b.node();
  return a.span().source == b.span().source && a.span().begin == b.span().begin &&
         a.span().end == b.span().end;
}

}  // namespace

bool ModelErrors::includes(const Error& error) {
  if (error.kind() == Error::Kind::Runtime) return false;
  if (error.kind() != Error::Kind::BadInput) return true;
  if (!checked_) {
    checked_ = check_graph(graph_, {feeds_}, host_evaluator(context_));
  }
  return std::ranges::any_of(*checked_, std::bind_front(is_at_same_place, std::cref(error)));
}

}  // namespace tsrun::batch
