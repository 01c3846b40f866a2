#include "cpu/microkernels/f32/decoding_attention.h"

#include <algorithm>
#include <cmath>

#include "cpu/microkernels/targets.h"
#include "platform/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/decoding_attention.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using attention::LoneQuery;

constexpr size_t kKeysAtOnce = 32;

/// A matrix with dense rows.
struct DenseRows {
  const float* data;
  int64_t step;
  size_t rows;
  size_t columns;

  const float* row(size_t i) const { return data + static_cast<int64_t>(i) * step; }
};

/// A lane for each vector, with the sum of its lanes.
template <size_t kCount>
HWY_INLINE Vector sums_of_lanes(const Register* vectors) {
  if constexpr (kCount == 1) {
    return Vector{vectors[0]};
  } else {
    const Vector low = sums_of_lanes<kCount / 2>(vectors);
    const Vector high = sums_of_lanes<kCount / 2>(vectors + kCount / 2);
    return hn::Add(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
  }
}

/// Adds each row's product with the vector to `results`, which has room for whole vectors.
template <class Fetch>
HWY_INLINE void add_dots(const DenseRows matrix, const float* vector, float* results, const Fetch& fetch) {
  for (size_t top = 0; top < matrix.rows; top += kLanes) {
    const float* rows[kLanes];
    unrolled<kLanes>([&](size_t i) { rows[i] = matrix.row(std::min(top + i, matrix.rows - 1)); });
    Register sums[kLanes] = {};
    for_each_vector(matrix.columns, [&](size_t k, size_t count) HWY_ATTR {
      fetch();
      const Vector factor = load(vector + k, count);
      unrolled<kLanes>([&](size_t i) HWY_ATTR {
        sums[i] = bare(hn::MulAdd(load(rows[i] + k, count), factor, Vector{sums[i]}));
      });
    });
    hn::StoreU(hn::Add(hn::LoadU(kFloats, results + top), sums_of_lanes<kLanes>(sums)), kFloats,
               results + top);
  }
}

/// Adds the rows, each times its element of the vector.
template <class Fetch>
HWY_INLINE void add_rows(const DenseRows matrix, const float* vector, float* results, const Fetch& fetch) {
  const auto add_columns = [&]<size_t kVectors>(size_t first, size_t count) HWY_ATTR {
    Register sums[kVectors];
    unrolled<kVectors>([&](size_t v)
                           HWY_ATTR { sums[v] = bare(hn::LoadU(kFloats, results + first + v * kLanes)); });
    for (size_t i = 0; i < matrix.rows; ++i) {
      fetch();
      const Vector factor = splat(vector[i]);
      const float* row = matrix.row(i) + first;
      unrolled<kVectors>([&](size_t v) HWY_ATTR {
        sums[v] = bare(hn::MulAdd(load(row + v * kLanes, count), factor, Vector{sums[v]}));
      });
    }
    unrolled<kVectors>([&](size_t v)
                           HWY_ATTR { hn::StoreU(Vector{sums[v]}, kFloats, results + first + v * kLanes); });
  };
  size_t first = 0;
  for (; first + 8 * kLanes <= matrix.columns; first += 8 * kLanes)
    add_columns.template operator()<8>(first, kLanes);
  for (; first + 2 * kLanes <= matrix.columns; first += 2 * kLanes)
    add_columns.template operator()<2>(first, kLanes);
  for (; first < matrix.columns; first += kLanes)
    add_columns.template operator()<1>(first, std::min(kLanes, matrix.columns - first));
}

/// Walks through the cache lines of a block of dense rows, a few for each call.
class LineFetcher {
 public:
  LineFetcher(Strided<const float> matrix, size_t first_row, size_t rows, size_t columns, size_t readers)
      : row_(reinterpret_cast<uintptr_t>(matrix.data) + first_row * matrix.row_step * sizeof(float)),
        step_(matrix.row_step * sizeof(float)),
        row_bytes_(columns * sizeof(float)),
        rows_(matrix.column_step == 1 ? rows : 0),
        // A reader calls it for each eight vectors.
        share_(hwy::DivCeil(8 * sizeof(Vector) / kLineBytes, readers)) {}

  HWY_INLINE void operator()() {
    for (size_t i = 0; i < share_ && rows_ > 0; ++i) {
      prefetch(row_ + done_);
      done_ += kLineBytes;
      if (done_ < row_bytes_) continue;
      done_ = 0;
      row_ += step_;
      --rows_;
    }
  }

 private:
  uintptr_t row_;
  size_t step_;
  size_t row_bytes_;
  size_t rows_;
  size_t share_;
  size_t done_ = 0;
};

/// results += matrix * vector.
HWY_NOINLINE HWY_FLATTEN void add_product(Strided<const float> matrix, size_t rows, size_t columns,
                                          const float* vector, float* results, LineFetcher& next) {
  LineFetcher own = next;
  const auto fetch = [&] { own(); };
  if (matrix.column_step == 1) {
    add_dots({matrix.data, matrix.row_step, rows, columns}, vector, results, fetch);
  } else {
    add_rows({matrix.data, matrix.column_step, columns, rows}, vector, results, fetch);
  }
  next = own;
}

/// Turns a block's products into weights, and rescales the query's sums to their peak.
HWY_INLINE void weigh_alone(const attention::KeyRange& range, size_t first, size_t keys, float* scores,
                            LoneQuery& query) {
  const auto part_of = [&](attention::MaskRow mask, size_t key, size_t count) HWY_ATTR {
    return mask.step == 0 ? splat(*mask.data) : load(mask.data + first + key, count);
  };
  Vector peaks = splat(query.peak);
  for_each_vector(keys, [&](size_t key, size_t count) HWY_ATTR {
    Vector score = hn::Mul(hn::Load(kFloats, scores + key), splat(range.scale));
    if (range.softcap != 0) score = hn::Mul(tanh(hn::Div(score, splat(range.softcap))), splat(range.softcap));
    if (query.visible.data != nullptr)
      score = hn::IfThenZeroElse(hn::Eq(part_of(query.visible, key, count), splat(0)), score);
    if (query.mask.data != nullptr) score = hn::Add(score, part_of(query.mask, key, count));
    if (count < kLanes) score = hn::IfThenElse(hn::FirstN(kFloats, count), score, splat(-INFINITY));
    peaks = hn::Max(peaks, score);
    hn::Store(score, kFloats, scores + key);
  });
  if (!hn::AllTrue(kFloats, hn::Le(peaks, splat(query.peak)))) {
    const float peak = hn::ReduceMax(kFloats, peaks);
    const Vector rescale = decay(splat(query.peak - peak));
    for (size_t i = 0; i < range.width; i += kLanes)
      hn::StoreU(hn::Mul(hn::LoadU(kFloats, query.sums + i), rescale), kFloats, query.sums + i);
    query.total *= hn::GetLane(rescale);
    query.peak = peak;
  }
  Vector total = splat(0);
  for (size_t key = 0; key < keys; key += kLanes) {
    const Vector weight = decay(hn::Sub(hn::Load(kFloats, scores + key), splat(query.peak)));
    hn::Store(weight, kFloats, scores + key);
    total = hn::Add(total, weight);
  }
  query.total += hn::ReduceSum(kFloats, total);
}

HWY_FLATTEN void attend_range(const attention::KeyRange& range, std::span<LoneQuery> queries) {
  for (size_t first = range.begin; first < range.end; first += kKeysAtOnce) {
    const size_t keys = std::min(kKeysAtOnce, range.end - first);
    const size_t later = std::min(kKeysAtOnce, range.end - first - keys);
    LineFetcher next_keys(range.keys, first + keys, later, range.depth, queries.size());
    LineFetcher next_values(range.values, first + keys, later, range.width, queries.size());
    for (LoneQuery& query : queries) {
      HWY_ALIGN float scores[kKeysAtOnce] = {};
      add_product(range.keys.from_row(first), keys, range.depth, query.elements, scores, next_keys);
      weigh_alone(range, first, keys, scores, query);
      add_product(range.values.from_row(first).transposed(), range.width, keys, scores, query.sums,
                  next_values);
    }
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(attend_range);

void attention::attend_alone(const KeyRange& range, std::span<LoneQuery> queries) {
  HWY_DYNAMIC_DISPATCH(attend_range)(range, queries);
}

}  // namespace graphopt::cpu
#endif
