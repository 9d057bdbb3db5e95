#include "tools/profile/curves.h"

namespace tsrun {

void Curve::add(std::int64_t step, double value) {
  constexpr std::size_t most_points = 1024;
  if (in_last_ < per_point_) {
    const double mean = points_.back().value;
    points_.back() = {step, mean + (value - mean) / static_cast<double>(++in_last_)};
    return;
  }
  if (points_.size() == most_points) {
    for (std::size_t i = 0; i < most_points; i += 2)
      points_[i / 2] = {points_[i + 1].step, (points_[i].value + points_[i + 1].value) / 2};
    points_.resize(most_points / 2);
    per_point_ *= 2;
  }
  points_.push_back({step, value});
  in_last_ = 1;
}

}  // namespace tsrun
