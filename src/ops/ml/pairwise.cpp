#include "ops/ml/pairwise.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/registry.h"
#include "tensor/elements.h"

namespace graphopt::ops {

void SquaredDistances::infer(Inference& inference) const {
  inference.require_rank(0, 2);
  inference.require_rank(1, 2);
  inference.unify(inference.dims(0)[1], inference.dims(1)[0], "the numbers of features");
  inference.set_dims({inference.dims(0)[0], inference.dims(1)[1]});
}

void SquaredDistances::compute(Inputs inputs, Outputs outputs) const {
  const std::vector<double> a = read_elements<double>(inputs[0]);
  const std::vector<double> b = read_elements<double>(inputs[1]);
  const size_t depth = inputs[1].shape()[0];
  const size_t columns = inputs[1].shape()[1];
  std::vector<double> sums(outputs[0].size());
  for (size_t i = 0; i < sums.size(); ++i) {
    for (size_t k = 0; k < depth; ++k)
      sums[i] += std::pow(a[i / columns * depth + k] - b[k * columns + i % columns], 2);
  }
  write_elements(outputs[0], sums);
}

void PairwiseCoupling::infer(Inference& inference) const {
  if (classes < 2 || classes > UINT16_MAX || inference.element(0) != ElementType::Float32)
    inference.reject("it takes float32, and 2 to {} classes", UINT16_MAX);
  inference.require_rank(0, 2);
  inference.unify(inference.dims(0)[1], static_cast<int64_t>(pairs()), "the numbers of pairs");
  inference.set_dims({inference.dims(0)[0], classes});
}

// Coordinate descent on p'Qp, with the sum of p held at 1.
void PairwiseCoupling::couple(const float* pair_wins, float* probabilities, std::span<double> scratch) const {
  constexpr int kMostRounds = 100;
  const auto count = static_cast<size_t>(classes);
  const double tolerance = 0.005 / static_cast<double>(count);
  const std::span p = scratch.first(count);
  const std::span gradient = scratch.subspan(count, count);
  const auto q = [&](size_t row) { return scratch.subspan((2 + row) * count, count); };
  std::ranges::fill(scratch, 0);
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = i + 1; j < count; ++j) {
      const double win = *pair_wins++;
      q(i)[i] += (1 - win) * (1 - win);
      q(j)[j] += win * win;
      q(i)[j] = q(j)[i] = win * (win - 1);
    }
  }
  std::ranges::fill(p, 1 / static_cast<double>(count));
  const auto along_p = [&](std::span<const double> x) {
    return std::inner_product(x.begin(), x.end(), p.begin(), 0.0);
  };
  for (int round = 0; round < kMostRounds; ++round) {
    for (size_t i = 0; i < count; ++i) gradient[i] = along_p(q(i));
    double level = along_p(gradient);
    if (std::ranges::all_of(gradient, [&](double slope) { return std::abs(slope - level) < tolerance; }))
      break;
    for (size_t i = 0; i < count; ++i) {
      const double step = (level - gradient[i]) / q(i)[i];
      const double shrink = 1 / (1 + step);
      level = (level + step * (step * q(i)[i] + 2 * gradient[i])) * shrink * shrink;
      p[i] += step;
      for (size_t j = 0; j < count; ++j) {
        gradient[j] = (gradient[j] + step * q(i)[j]) * shrink;
        p[j] *= shrink;
      }
    }
  }
  std::ranges::transform(p, probabilities, [](double each) { return static_cast<float>(each); });
}

void PairwiseCoupling::compute(Inputs inputs, Outputs outputs) const {
  std::vector<double> scratch(scratch_size());
  for (int64_t row = 0; row < inputs[0].shape()[0]; ++row)
    couple(inputs[0].data<float>() + row * pairs(), outputs[0].data<float>() + row * classes, scratch);
}

void add_pairwise_ops(Registry& registry) { registry.add<SquaredDistances, PairwiseCoupling>(); }

}  // namespace graphopt::ops
