#pragma once

#include <algorithm>
#include <functional>

#include "core/shape.h"

namespace tsrun::exporting {

/// An integer that may depend on the open dimensions, known by its value in each trial.
class Size {
 public:
  Size(std::int64_t fixed = 0) : samples_{fixed} {}  // NOLINT(google-explicit-constructor)
  static Size of(Ints samples) {
    Size size(samples[0]);
    if (std::ranges::count(samples, samples[0]) != std::ssize(samples))
      size.samples_ = std::move(samples);
    return size;
  }

  bool is_fixed() const { return samples_.size() == 1; }
  std::size_t trials() const { return samples_.size(); }
  std::int64_t operator[](std::size_t trial) const { return samples_[is_fixed() ? 0 : trial]; }

  bool operator==(const Size&) const = default;
  bool operator<(const Size& other) const { return samples_ < other.samples_; }

  friend Size operator+(const Size& a, const Size& b) { return combine(a, b, std::plus()); }
  friend Size operator-(const Size& a, const Size& b) { return combine(a, b, std::minus()); }
  friend Size operator*(const Size& a, const Size& b) { return combine(a, b, std::multiplies()); }
  friend Size operator/(const Size& a, const Size& b) { return combine(a, b, std::divides()); }

 private:
  template <class Function>
  static Size combine(const Size& a, const Size& b, Function function) {
    Ints samples(std::max(a.trials(), b.trials()));
    for (std::size_t i = 0; i < samples.size(); ++i) samples[i] = function(a[i], b[i]);
    return of(std::move(samples));
  }

  Ints samples_;
};

using Sizes = std::vector<Size>;

inline bool are_fixed(const Sizes& sizes) { return std::ranges::all_of(sizes, &Size::is_fixed); }

inline Sizes sizes_of(const Ints& dims) { return {dims.begin(), dims.end()}; }

inline Ints in_trial(const Sizes& sizes, std::size_t trial = 0) {
  Ints dims;
  for (const Size& size : sizes) dims.push_back(size[trial]);
  return dims;
}

inline Size product(const Sizes& sizes) {
  Size all = 1;
  for (const Size& size : sizes) all = all * size;
  return all;
}

/// A Window, in all trials.
struct Box {
  Sizes start;
  Ints step;
  Sizes size;

  static Box whole(const Sizes& shape) {
    return {Sizes(shape.size()), Ints(shape.size(), 1), shape};
  }
  bool operator==(const Box&) const = default;
};

}  // namespace tsrun::exporting
