#pragma once

#include "runtime/session.h"

namespace tsrun::batch {

/// An input that rows may feed.
struct RowInput {
  std::string name;
  NodeId node = -1;
  DeclaredType type;
  bool is_open = false;      ///< It has neither a default nor a feed for the whole run.
  bool is_required = false;  ///< And every run needs it.
  bool is_fed = false;
};

/// One input's value in one row.
struct Field {
  const RowInput* input = nullptr;
  Tensor value;  ///< As the model gets it.
  bool has_batch_axis = false;
};

/// Gives a value its input's dtype, and a batch axis if it has one axis fewer than that declares.
Field fit_value(const RowInput& input, const Literal& literal);

/// One string, with as many axes as the input declares.
Field fit_text(const RowInput& input, const Tensor& text);

/// An uninitialised field for that many cells of a table, or nothing if they cannot fill the input.
/// They fill the trailing axes if they can, and otherwise all.
std::optional<Field> fit_cells(const RowInput& input, std::int64_t cells,
                               const DimensionSizes& sizes);

/// The inputs that the fetches depend on.
class RowInputs {
 public:
  /// `feeds` are those for the whole run.
  RowInputs(const Graph& graph, const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches);

  const std::vector<RowInput>& all() const { return inputs_; }
  std::vector<std::string> names() const;
  /// Also those that the fetches do not depend on.
  std::vector<std::string> names_in_model() const;

  /// By exact name, or else in any letter case. Null if there is none.
  const RowInput* find(std::string_view name) const;
  /// For a name on the command line. Null if the fetches do not need that input; throws if the
  /// model has none.
  const RowInput* named(const std::string& name) const;
  /// The input that takes a value without a name, if only one could.
  const RowInput* only(const std::vector<const RowInput*>& taken = {}) const;

  /// For one that takes its values from elsewhere. Comes before anything points at an input.
  void leave_out(const RowInput& input);

  /// Notes that these have a value, in case the rows give none.
  void make_optional(const std::vector<Feed>& feeds);

  /// Throws unless all that are required are among `fields`. `place` is what could have held them.
  void require_all(const std::vector<Field>& fields, std::string_view place,
                   const std::vector<std::string>& unused) const;

  /// A warning if one of the `unused` names looks like that of an input that `fields` lack.
  /// Throws if that input would take its default, which nobody has asked for.
  std::string misspelling(const std::vector<Field>& fields,
                          const std::vector<std::string>& unused) const;

 private:
  const Graph& graph_;
  std::vector<RowInput> inputs_;
};

/// So that a row takes the same plan whether or not it comes first, and has the same bits.
void expect_open_axes(Session& session, const Feed& feed, const RowInput& input,
                      bool has_batch_axis);

/// Lets open inputs take a single sample where they declare a fixed number.
void open_batch_axes(const RowInputs& inputs, Graph& graph);

}  // namespace tsrun::batch
