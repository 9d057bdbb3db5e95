#pragma once

#include <deque>

#include "tools/batch/inputs.h"

namespace tsrun::batch {

/// The part of a model that turns a row into numbers: tokenizing, decoding, resizing and cropping.
/// It runs before the rest, on the threads that read. Rows are then grouped by the shapes of what
/// it gives, so texts of as many tokens, and pictures of any size, are computed together.
class Preparation {
 public:
  /// Makes each value of that part which the rest needs an input of `graph`, whose default is what
  /// it was. `feeds` are those for the whole run.
  Preparation(Graph& graph, const RowInputs& inputs, const std::vector<Feed>& feeds,
              const std::vector<Fetch>& fetches, int threads);

  bool is_empty() const { return values_.empty(); }

  /// Replaces a row's fields by those that the rest needs. Each thread has its own number.
  void apply(std::vector<Field>& fields, int thread);

 private:
  struct Worker {
    explicit Worker(const Graph& graph) : session(graph, context, {.placement = {"cpu"}}) {}

    Context context{{.threads = 1}};
    Session session;
  };

  /// The types of the results of each node at which the rest starts.
  using Cuts = std::map<NodeId, std::vector<ValueType>>;

  Cuts find_cuts(const RowInputs& inputs, const std::vector<Port>& wanted);
  void cut_at(Graph& graph, NodeId id, const std::vector<ValueType>& types);
  DeclaredType declared(const ValueType& type);

  const Graph& graph_;
  std::vector<Feed> feeds_;
  std::deque<RowInput> values_;
  std::vector<Fetch> fetches_;    ///< One for each of those.
  std::vector<bool> is_in_rest_;  ///< For each node, whether the rest needs it.
  Dims open_sizes_;
  bool knows_ranks_ = true;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace tsrun::batch
