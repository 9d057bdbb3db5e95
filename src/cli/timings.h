#pragma once

#include <string>
#include <vector>

namespace tsrun::cli {

/// The times of a benchmark's runs, in milliseconds.
class Timings {
 public:
  /// At least one.
  explicit Timings(std::vector<double> times);

  /// Interpolated between the nearest two, as in NumPy. 0 is the least, and 50 the median.
  double percentile(double percent) const;
  double median() const { return percentile(50); }
  double mean() const;
  std::int64_t runs() const { return std::ssize(sorted_); }

 private:
  std::vector<double> sorted_;
};

/// What an earlier `tsrun bench` saved.
struct Baseline {
  double median_milliseconds;
  std::string device;    ///< Empty if the file names none.
  std::string workload;  ///< Likewise.
};

Baseline read_baseline(const std::string& path);

}  // namespace tsrun::cli
