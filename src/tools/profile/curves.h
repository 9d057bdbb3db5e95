#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tsrun {

/// One metric of a training, over its steps.
class Curve {
 public:
  struct Point {
    std::int64_t step;  ///< The last that it stands for.
    double value;
  };

  Curve(std::string name, std::string metric)
      : name_(std::move(name)), metric_(std::move(metric)) {}

  const std::string& name() const { return name_; }
  /// Curves of one metric share a chart.
  const std::string& metric() const { return metric_; }

  /// A long curve keeps only the means of neighbouring values.
  void add(std::int64_t step, double value);
  const std::vector<Point>& points() const { return points_; }

 private:
  std::string name_;
  std::string metric_;
  std::vector<Point> points_;
  std::int64_t per_point_ = 1;
  std::int64_t in_last_ = 1;  ///< How many values the last point stands for.
};

using Curves = std::vector<Curve>;

}  // namespace tsrun
