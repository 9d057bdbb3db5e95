#pragma once

#include "io/tables/selection.h"

namespace tsrun {
struct DeclaredType;
}

namespace tsrun::tables {

/// Shares out the columns of a table among the inputs that it feeds. It goes by names, and by
/// position only where that cannot be a mistake. Call its functions in the order in which they
/// stand here. A `type` is null for a name that no model declares.
class ColumnMatcher {
 public:
  /// `inputs` are the names of all the model's inputs, whether the table feeds them or not.
  ColumnMatcher(const Header& header, const std::vector<std::string>& inputs);

  /// This column feeds only an input for which it is listed.
  void set_aside(std::size_t column) { uses_[column] = Use::SetAside; }

  /// The columns that the user has listed.
  Columns take_listed(Columns columns);

  /// Those called `name`, or `name[0]`, `name[1]`, ... None if there are none, or if a single one
  /// is too few, as x is in a table of x, y and z.
  Columns take_named(const std::string& name, const DeclaredType* type);

  /// Those with the headings that a checkpoint has for the input. None if it has no headings, or
  /// the table has no header. Throws if the table lacks one.
  Columns take_as_trained(const std::string& name, const std::vector<std::string>& headings,
                          std::string_view how_to_pick);

  /// Those that an exclusion leaves, and that belong to no other input.
  Columns take_all_but(const std::string& name, std::string_view exclusion);

  /// The columns that belong to no other input, and that nothing has taken.
  Columns rest(const std::string& name) const;

  /// Takes those. Throws if there are none, or if they may not be what the user means.
  /// `how_to_pick` is what stands before COLUMNS in the option that says so.
  Columns take_rest(const std::string& name, const DeclaredType* type,
                    std::string_view how_to_pick);

 private:
  enum class Use : std::uint8_t { Free, SetAside, Listed, Named, ByPosition };

  bool belongs_to_other(std::size_t column, const std::string& name) const;
  Columns claim(Columns columns, Use use);
  Error no_column(const std::string& name) const;
  void check_position(const std::string& name, const DeclaredType* type,
                      const Columns& columns) const;

  const Header& header_;
  std::vector<Use> uses_;
  std::vector<std::string> owners_;  ///< For each column, the input that it is named after, if any.
};

}  // namespace tsrun::tables
