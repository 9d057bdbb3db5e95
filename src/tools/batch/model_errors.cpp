#include "tools/batch/model_errors.h"

#include "frontend/check.h"

namespace tsrun::batch {

bool ModelErrors::includes(const Error& error) {
  if (error.kind() == Error::Kind::Runtime) return false;
  if (error.kind() != Error::Kind::BadInput) return true;
  if (!checked_) {
    checked_ = check_graph(graph_, {feeds_}, host_evaluator(context_));
  }
  // Its sizes are stand-ins, so the words may differ.
  return std::ranges::any_of(*checked_, [&](const Error& found) {
    return found.message() == error.message() ||
           (found.span() && found.span().source == error.span().source &&
            found.span().begin == error.span().begin && found.span().end == error.span().end);
  });
}

}  // namespace tsrun::batch
