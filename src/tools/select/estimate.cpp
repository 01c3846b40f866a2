#include "tools/select/estimate.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace graphopt::tools {
namespace {

/// With t = sqrt(freedom) tan(angle), the density is a power of the cosine. This integrates it from 0.
double integral_of_cosine(size_t power, double angle) {
  double integral = power % 2 == 0 ? angle : std::sin(angle);
  for (size_t reached = power % 2 + 2; reached <= power; reached += 2) {
    const auto n = static_cast<double>(reached);
    integral = (std::pow(std::cos(angle), n - 1) * std::sin(angle) + (n - 1) * integral) / n;
  }
  return integral;
}

}  // namespace

double student_t(size_t freedom, double confidence) {
  constexpr int kHalvings = 30;
  double low = 0;
  double high = std::numbers::pi / 2;
  const double wanted = confidence * integral_of_cosine(freedom - 1, high);
  for (int i = 0; i < kHalvings; ++i) {
    const double middle = std::midpoint(low, high);
    (integral_of_cosine(freedom - 1, middle) < wanted ? low : high) = middle;
  }
  return std::sqrt(freedom) * std::tan(low);
}

Estimate trimmed_mean(std::vector<double> samples, double confidence) {
  std::ranges::sort(samples);
  const size_t cut = (samples.size() - 2) / 5;
  const auto all = static_cast<double>(samples.size());
  const auto kept = static_cast<double>(samples.size() - 2 * cut);
  const double mean = std::reduce(&samples[cut], samples.data() + samples.size() - cut) / kept;

  const double least = samples[cut];
  const double most = samples[samples.size() - 1 - cut];
  for (double& sample : samples) sample = std::clamp(sample, least, most);
  const double centre = std::reduce(samples.begin(), samples.end()) / all;
  double squares = 0;
  for (const double sample : samples) squares += (sample - centre) * (sample - centre);
  const double reach =
      student_t(samples.size() - 2 * cut - 1, confidence) * std::sqrt(squares / (kept * (kept - 1)));
  return {mean, mean - reach, mean + reach};
}

}  // namespace graphopt::tools
