#include "tools/quantize/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace graphopt::tools {

void Range::widen(std::span<const float> values) {
  for (const float value : values) {
    if (value < least && std::isfinite(value)) least = value;
    if (value > greatest && std::isfinite(value)) greatest = value;
  }
}

Histogram::Histogram(Range whole)
    : whole_(whole),
      bins_per_unit_(whole.span() > 0 ? kBins / (double{whole.greatest} - whole.least) : 1),
      counts_(kBins) {}

int Histogram::bin_of(float value) const {
  return static_cast<int>(std::clamp((double{value} - whole_.least) * bins_per_unit_, 0.0, kBins - 1.0));
}

Range Histogram::range_of(int first, int end) const {
  const auto edge = [&](int bin) { return static_cast<float>(whole_.least + (bin / bins_per_unit_)); };
  return {std::min(edge(first), 0.0F), std::clamp(edge(end), 0.0F, whole_.greatest)};
}

void Histogram::count(std::span<const float> values) {
  for (const float value : values) {
    if (value != 0 && std::isfinite(value)) ++counts_[bin_of(value)];
  }
}

Range Histogram::central(double percentile) const {
  const double spare = std::reduce(counts_.begin(), counts_.end()) * (100 - percentile) / 100;
  int first = 0;
  int end = kBins;
  for (double lost = counts_[first]; lost <= spare && first + 1 < end;) lost += counts_[++first];
  for (double lost = counts_[end - 1]; lost <= spare && first + 1 < end;) lost += counts_[--end - 1];
  return range_of(first, end);
}

/// Between the values clipped to these bins, and those within them spread evenly over each step.
double Histogram::divergence(int first, int end) const {
  constexpr double kFloor = 1e-4;  // For a bin that holds clipped values alone.
  std::vector<double> clipped(counts_.begin() + first, counts_.begin() + end);
  const double within = std::reduce(clipped.begin(), clipped.end());
  if (within == 0) return INFINITY;
  clipped.front() += std::reduce(counts_.begin(), counts_.begin() + first);
  clipped.back() += std::reduce(counts_.begin() + end, counts_.end());
  const double all = std::reduce(clipped.begin(), clipped.end());

  double sum = 0;
  for (int step = 0; step < kSteps; ++step) {
    const int from = step * (end - first) / kSteps;
    const int to = (step + 1) * (end - first) / kSteps;
    const auto bins = std::span(clipped).subspan(from, to - from);
    const double mass = std::reduce(counts_.begin() + first + from, counts_.begin() + first + to);
    const auto used = static_cast<double>(std::ranges::count_if(bins, [](double n) { return n > 0; }));
    for (const double n : bins) {
      if (n > 0) sum += n / all * std::log(n / all / (std::max(mass / used, kFloor) / within));
    }
  }
  return sum;
}

Range Histogram::most_informative() const {
  // Narrower than this, a step would have too few bins to show what it loses.
  constexpr int kNarrowest = 2 * kSteps;
  constexpr int kStride = 16;
  const int zero = bin_of(0);
  Range best = whole_;
  double least = INFINITY;
  for (int reach = kBins; reach > 0; reach -= kStride) {
    const int first = std::max(zero - reach, 0);
    const int end = std::min(zero + reach, kBins);
    if (end - first < kNarrowest) break;
    if (const double loss = divergence(first, end); loss < least) {
      least = loss;
      best = range_of(first, end);
    }
  }
  return best;
}

}  // namespace graphopt::tools
