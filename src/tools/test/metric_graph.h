#pragma once

#include "tools/test/cases.h"

namespace tsrun {

/// A model with a node for each expression of a gate's metrics, and an input for each column that
/// only those name.
class MetricGraph {
 public:
  /// The test must outlive it.
  MetricGraph(Graph model, const TestCase& test);

  Graph& graph() { return graph_; }
  const std::vector<Fetch>& fetches() const { return fetches_; }
  /// Empty ones, for the results of those.
  const std::vector<Tally>& tallies() const { return tallies_; }

  /// Throws for a gap in a column, and notes how many numbers the row has given to the reductions
  /// of row_reductions.h.
  void check_row(const batch::RowResults& results);
  /// Throws if one of those has never had more than one.
  void check_reductions() const;

  /// Nothing declares the types of the columns, so this finds ones under which the first row can be
  /// read and the metrics lowered.
  void type_columns(Context& context, const SessionOptions& options);

  /// For `inputs`, which must be this graph's.
  batch::SourceOptions source_options(const batch::RowInputs& inputs) const;

 private:
  struct Column {
    std::string name;
    NodeId input;
    std::size_t guess = 0;
    std::vector<std::size_t> readable;  ///< The guesses that the first row allows.
    std::optional<std::size_t> result;  ///< Among the fetches, unless it may have gaps.
  };

  struct Reduction {
    NodeId node;
    const Metric* metric;
    std::size_t size;  ///< Among the fetches: that of its operand.
    bool has_several = false;
  };

  void add_columns();
  void watch_reductions(const Metric& metric, NodeId value);
  void fetch(Node::Body body, NodeId beside);
  void add_column(const std::string& name, const Span& span);
  void add_metric(const Metric& metric);
  void refuse_own_labels(const Metric& metric) const;
  void watch_gaps(Column& column);
  bool fetch_sides(NodeId comparison);
  void set_guess(Column& column, std::size_t guess);
  bool can_read(const Column& column) const;
  bool can_lower(const Fetch& fetch, Context& context, const SessionOptions& options) const;
  bool search(std::span<Column* const> columns, const std::function<bool()>& right);

  Graph graph_;
  const TestCase& test_;
  NodeId first_added_;
  std::vector<Column> columns_;
  std::vector<Fetch> fetches_;
  std::vector<Tally> tallies_;
  std::vector<Reduction> reductions_;
};

}  // namespace tsrun
