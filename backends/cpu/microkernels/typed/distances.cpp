#include "cpu/microkernels/typed/distances.h"

#include <algorithm>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/typed/distances.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

/// Of kRows rows, with kVectors vectors of columns, each of which has `lanes` of them.
template <size_t kRows, size_t kVectors, class Real>
HWY_INLINE void distance_tile(const Distances<Real>& problem, size_t top, size_t left, size_t lanes) {
  const hn::ScalableTag<Real> tag;
  hn::Vec<decltype(tag)> sums[kRows][kVectors];
  unrolled<kRows * kVectors>([&](size_t i) HWY_ATTR { sums[i / kVectors][i % kVectors] = hn::Zero(tag); });
  for (size_t k = 0; k < problem.depth; ++k) {
    unrolled<kVectors>([&](size_t v) HWY_ATTR {
      const Real* from = problem.b + k * problem.columns + left + v * lanes;
      const auto b = kVectors > 1 ? hn::LoadU(tag, from) : hn::LoadN(tag, from, lanes);
      unrolled<kRows>([&](size_t row) HWY_ATTR {
        const auto gap = hn::Sub(hn::Set(tag, problem.a[(top + row) * problem.depth + k]), b);
        sums[row][v] = hn::MulAdd(gap, gap, sums[row][v]);
      });
    });
  }
  unrolled<kRows * kVectors>([&](size_t i) HWY_ATTR {
    Real* to = problem.result + (top + i / kVectors) * problem.columns + left + i % kVectors * lanes;
    kVectors > 1 ? hn::StoreU(sums[i / kVectors][i % kVectors], tag, to)
                 : hn::StoreN(sums[i / kVectors][0], tag, to, lanes);
  });
}

template <size_t kRows, size_t kVectors, class Real>
HWY_INLINE void distance_band(const Distances<Real>& problem, size_t top) {
  const size_t lanes = hn::Lanes(hn::ScalableTag<Real>());
  size_t left = 0;
  for (; left + kVectors * lanes <= problem.columns; left += kVectors * lanes)
    distance_tile<kRows, kVectors>(problem, top, left, lanes);
  for (; left < problem.columns; left += lanes)
    distance_tile<kRows, 1>(problem, top, left, std::min(lanes, problem.columns - left));
}

template <class Real>
HWY_INLINE void all_distances(const Distances<Real>& problem) {
  size_t top = 0;
  for (; top + 4 <= problem.rows; top += 4) distance_band<4, 2>(problem, top);
  for (; top < problem.rows; ++top) distance_band<1, 4>(problem, top);
}

HWY_FLATTEN void float_distances(const Distances<float>& problem) { all_distances(problem); }
HWY_FLATTEN void double_distances(const Distances<double>& problem) { all_distances(problem); }

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(float_distances);
HWY_EXPORT(double_distances);

void squared_distances(const Distances<float>& problem) { HWY_DYNAMIC_DISPATCH(float_distances)(problem); }
void squared_distances(const Distances<double>& problem) { HWY_DYNAMIC_DISPATCH(double_distances)(problem); }

}  // namespace graphopt::cpu
#endif
