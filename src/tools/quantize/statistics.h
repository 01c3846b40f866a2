#pragma once

#include <span>
#include <vector>

// What calibration has seen of a float32 tensor. Infinities and NaN are passed over.

namespace graphopt::tools {

struct Range {
  float least = 0;
  float greatest = 0;

  /// It always holds zero, which padding needs exactly.
  void widen(std::span<const float> values);
  float span() const { return greatest - least; }
};

class Histogram {
 public:
  explicit Histogram(Range whole);

  /// Zeros are left out: every range holds them exactly, and in a sparse tensor they would outweigh the rest.
  void count(std::span<const float> values);

  /// Leaves out 100 - `percentile` percent of the values at each end.
  Range central(double percentile) const;

  /// The range whose 256 steps give the distribution that is nearest to the one seen.
  Range most_informative() const;

 private:
  static constexpr int kBins = 4096;
  static constexpr int kSteps = 256;

  int bin_of(float value) const;
  Range range_of(int first, int end) const;
  double divergence(int first, int end) const;

  Range whole_;
  double bins_per_unit_;
  std::vector<double> counts_;
};

}  // namespace graphopt::tools
