#pragma once

#include <deque>

#include "tools/batch/group.h"
#include "tools/batch/results.h"

namespace tsrun::batch {

/// What came of some rows of a group. Only a single row has an error.
struct Outcome {
  std::int64_t rows = 1;
  Results results;
  std::optional<Error> error;
};

/// Computes rows, each as the session would compute it alone. They all see the same variables, for
/// nothing is assigned. Each counts as a step, so its random values depend on its number alone.
class Runner {
 public:
  /// `feeds` are those for the whole run. A `batch_size` of 0 is chosen by the size of the rows.
  Runner(Session& session, std::vector<Feed> feeds, std::vector<Fetch> fetches,
         std::int64_t batch_size);

  /// Computes at least one row from `first` on, and at most a batch. Returns how many.
  std::int64_t run(const Group& group, std::int64_t first, std::deque<Outcome>& outcomes);

 private:
  /// How rows of one form are stacked.
  struct Recipe {
    Form form;
    Program program;  ///< For one row.
    std::vector<std::string> names;
    std::size_t row_bytes = 0;  ///< Of its largest value.
    std::int64_t most_rows = 1;
  };
  struct Stack {
    Form form;
    std::int64_t rows;
    std::unique_ptr<Plan> plan;
  };

  void refuse_lone_variance(const Group& group, std::int64_t row);
  Recipe& recipe_for(const Group& group, std::int64_t row);
  bool can_stack(const Program& program) const;
  bool is_worth_padding(const Recipe& recipe, std::int64_t count, std::int64_t size) const;
  const Stack& stack_for(const Recipe& recipe, std::int64_t rows);
  std::int64_t run_some(Recipe& recipe, const Group& group, std::int64_t first, std::int64_t count,
                        std::int64_t size, std::deque<Outcome>& outcomes);
  Outcome run_stacked(const Recipe& recipe, const Group& group, std::int64_t first,
                      std::int64_t count, std::int64_t size);
  Outcome run_alone(const Group& group, std::int64_t row);
  bool recovers_from(const Abort& abort);
  Session::Prepared& prepare_alone(const Group& group, std::int64_t row);

  Session& session_;
  std::vector<Feed> feeds_;
  std::size_t first_row_feed_;
  std::vector<Fetch> fetches_;
  std::int64_t batch_size_;
  std::int64_t first_step_;
  bool has_checked_variances_ = false;
  std::list<Recipe> recipes_;  ///< In these two, the one used last comes first.
  std::list<Stack> stacks_;
};

}  // namespace tsrun::batch
