#include "ir/composites/coupling.h"

#include <cmath>
#include <numeric>

#include "ir/builder.h"

// The second method of Wu, Lin and Weng (2004) finds the probabilities p that minimise p'Qp. It
// stops as early as libsvm does, since a closer answer would differ from the trained model's in the
// third digit.

namespace tsrun::composite {
namespace {

using Numbers = std::vector<double>;

Numbers coupling_matrix(const PairwiseCoupling& op, const float* decisions) {
  constexpr double least = 1e-7;
  const std::int64_t size = op.classes;
  Numbers q(size * size);
  for (std::int64_t i = 0, pair = 0; i < size; ++i) {
    for (std::int64_t j = i + 1; j < size; ++j, ++pair) {
      const double exponent = double{op.slopes[pair]} * decisions[pair] + op.offsets[pair];
      const double first = std::clamp(1 / (1 + std::exp(exponent)), least, 1 - least);
      q[i * size + i] += (1 - first) * (1 - first);
      q[j * size + j] += first * first;
      q[i * size + j] = q[j * size + i] = -first * (1 - first);
    }
  }
  return q;
}

Numbers couple(const Numbers& q, std::int64_t size) {
  constexpr int most_sweeps = 100;
  const double tolerance = 0.005 / static_cast<double>(size);
  Numbers p(size, 1 / static_cast<double>(size));
  Numbers slopes(size);
  // Leaves Qp in `slopes`, and gives p'Qp.
  const auto objective = [&] {
    for (std::int64_t i = 0; i < size; ++i)
      slopes[i] = std::inner_product(p.begin(), p.end(), q.begin() + i * size, 0.0);
    return std::inner_product(p.begin(), p.end(), slopes.begin(), 0.0);
  };
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    double value = objective();
    if (std::ranges::all_of(slopes, [&](double own) { return std::abs(own - value) < tolerance; }))
      break;
    for (std::int64_t i = 0; i < size; ++i) {
      const double step = (value - slopes[i]) / q[i * size + i];
      p[i] += step;
      for (std::int64_t j = 0; j < size; ++j) {
        p[j] /= 1 + step;
        slopes[j] = (slopes[j] + step * q[i * size + j]) / (1 + step);
      }
      value = std::inner_product(p.begin(), p.end(), slopes.begin(), 0.0);
    }
  }
  return p;
}

}  // namespace

std::vector<Value> PairwiseCoupling::decompose(const Inputs& inputs) const {
  const auto run = [*this](const std::vector<Tensor>& given) {
    Shape shape = given[0].shape();
    shape.back() = classes;
    Tensor result({DType::Float32, shape});
    const std::span<const float> decisions = given[0].elements<float>();
    auto out = result.elements<float>().begin();
    for (std::size_t first = 0; first < decisions.size(); first += slopes.size())
      out = std::ranges::copy(couple(coupling_matrix(*this, &decisions[first]), classes), out).out;
    return result;
  };
  const Value x = *inputs[0];
  return {host_call_on_rows("coupling", {x}, {DType::Float32, {x.size(0), classes}}, run)};
}

}  // namespace tsrun::composite
