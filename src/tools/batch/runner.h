#pragma once

#include <deque>

#include "tools/batch/group.h"
#include "tools/batch/results.h"

namespace tsrun::batch {

/// The length of a stream is not known. This many runs make it worth preparing the weights.
inline constexpr std::int64_t expected_runs = 100;

/// What came of some rows of a group. Only a single row has an error.
struct Outcome {
  std::int64_t rows = 1;
  Results results;
  std::optional<Error> error;
};

/// A result of each row that feeds an input of the next.
struct Carry {
  std::string result;
  std::string input;
};

/// Computes rows, each as the session would compute it alone. They all see the same variables, for
/// nothing is assigned. Each counts as a step, so its random values depend on its number alone.
class Runner {
 public:
  /// `feeds` are those for the whole run. A `batch_size` of 0 is chosen by the size of the rows.
  Runner(Session& session, std::vector<Feed> feeds, std::vector<Fetch> fetches,
         std::int64_t batch_size, const std::vector<Carry>& carries = {});

  /// Computes at least one row from `first` on, and at most a batch. Returns how many.
  std::int64_t run(const Group& group, std::int64_t first, std::deque<Outcome>& outcomes);

  /// For rows that were read for another model: its name for one of their inputs.
  void rename(const std::string& input, std::string own) { names_[input] = std::move(own); }

  /// Throws if the model cannot take the group's first row. Nothing is computed.
  void check(const Group& group);

  /// Whether each row needs the one before it.
  bool keeps_order() const { return !carries_.empty(); }

  /// The results of a row of the shapes that the inputs declare, without their elements. None if
  /// they cannot be told.
  Results usual_results(const RowInputs& inputs);

 private:
  void refuse_lone_variance(const Group& group, std::int64_t row);
  std::int64_t most_rows(const Group& group, std::int64_t row);
  void run_together(const Group& group, std::int64_t first, std::int64_t count,
                    std::deque<Outcome>& outcomes);
  std::optional<Outcome> run_rows(const Group& group, std::int64_t first, std::int64_t count);
  Outcome run_alone(const Group& group, std::int64_t row);
  void carry_over(std::vector<NamedTensor>& results);
  void drop_unwritten(std::vector<NamedTensor>& results) const;
  bool recovers_from(const Abort& abort);
  const std::string& name_of(const RowInput& input) const;
  void feed_one(const Group& group, std::int64_t row);

  Session& session_;
  std::vector<Feed> feeds_;
  std::size_t first_row_feed_;
  std::vector<Fetch> fetches_;
  std::vector<Carry> carries_;
  std::vector<Feed> carried_;
  std::map<std::string, std::string> names_;
  std::vector<std::string> unwritten_;  ///< Results that are fetched only to be carried.
  std::int64_t batch_size_;
  std::int64_t first_step_;
  bool has_checked_variances_ = false;
  std::int64_t rows_that_fit_ = INT64_MAX;  ///< Fewer, once memory has run out.
};

}  // namespace tsrun::batch
