#pragma once

#include <array>
#include <memory>
#include <vector>

#include "cpu/microkernels/f32/winograd.h"
#include "cpu/ops/conv/panels.h"

namespace graphopt::cpu::winograd {

/// Points with consecutive numbers that sum over the same phases. A phase with fewer taps than the longest
/// is zero at infinity, and is left out there.
struct PointKind {
  size_t first;
  size_t count;
  std::vector<size_t> phases;
};

std::vector<PointKind> kinds_of_points(const Tiling& tiling);

/// Equal panels that are multiplied point by point, so that a point's inputs are fetched once for all.
struct Strip {
  Panel first;
  size_t panels = 1;

  size_t vectors() const { return panels * first.vectors; }
};

std::vector<Strip> cut_into_strips(const Convolution& convolution, const Tiling& tiling);

/// The multiplications that one tile of one channel needs for one filter.
size_t products_per_tile(const std::vector<PointKind>& kinds);

/// The transformed filters: strip after strip, each as [point][panel][phase][channel][filter].
class Filters {
 public:
  Filters(const Convolution& convolution, const Tiling& tiling, const std::vector<Strip>& strips,
          Workers workers);

  const float* of(size_t strip) const {
    return reinterpret_cast<const float*>(bytes_.get()) + starts_[strip];
  }

 private:
  std::vector<size_t> starts_{0};
  std::shared_ptr<const std::byte> bytes_;
};

}  // namespace graphopt::cpu::winograd
