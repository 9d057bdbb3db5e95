#pragma once

#include "io/checkpoints/checkpoint.h"
#include "runtime/fetches.h"

namespace tsrun {

/// Means over the rows of an epoch, by name.
using Metrics = std::vector<std::pair<std::string, double>>;

/// Each metric's mean over batches, which count by their rows.
class Averages {
 public:
  /// The first metric.
  struct Loss {
    std::string_view name;
    double of_batch;
    double so_far;  ///< The mean in this epoch.
  };

  explicit Averages(const std::vector<Fetch>& metrics)
      : metrics_(metrics), totals_(metrics.size()) {}

  void add(const std::vector<NamedTensor>& results, std::int64_t rows);
  void clear();

  std::optional<Loss> loss() const;
  Metrics means() const;

  /// So that an epoch that was cut and resumed has the means of an unbroken one.
  void add_counters(Checkpoint::Counters& counters) const;
  /// It starts from nothing unless they have a sum for each metric.
  void restore(const Checkpoint::Counters& counters);

 private:
  const std::vector<Fetch>& metrics_;
  std::vector<double> totals_;
  std::int64_t rows_ = 0;
  double last_loss_ = 0;
};

}  // namespace tsrun
