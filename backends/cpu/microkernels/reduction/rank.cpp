#include "cpu/microkernels/reduction/rank.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "base/rounding.h"

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/reduction/rank.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/reduction/rows-inl.h"

// Elements become signed integer keys, of which the greatest comes first. All else works on 32- or 64-bit
// keys.

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

constexpr size_t kMostKeyLanes = 16;
constexpr size_t kInsertionKeys = 2048;  // With their positions, they stay in the first-level cache.

/// Of each of the four arrays in scratch memory.
constexpr size_t array_length(size_t row_length) {
  return std::max(round_up(row_length, kMostKeyLanes), kInsertionKeys);
}

template <class Key>
class Ranker {
 public:
  Ranker(const Ranking& ranking, size_t length, size_t k, std::byte* scratch)
      : ranking_(ranking), length_(length), k_(k) {
    const size_t room = array_length(length);
    auto* first = reinterpret_cast<Key*>(scratch);
    main_ = {first, first + room};
    spare_ = {first + 2 * room, first + 3 * room};
  }

  void run(const void* x, RowSpan rows, int64_t* positions) const {
    constexpr size_t kMostInserted = 16;
    constexpr size_t kFewestRows = 8;
    constexpr size_t kShortRow = 32;
    constexpr size_t kShortRowsAtOnce = 128;
    const size_t result_row_step = RowSpan{rows.count, k_, rows.step}.row_step();
    const bool is_short = length_ <= (k_ == 1 ? kShortRow : 2 * kShortRow);
    if (k_ <= kMostInserted && rows.count >= kFewestRows && (rows.step != 1 || is_short)) {
      const size_t most = rows.step == 1 ? kShortRowsAtOnce : kInsertionKeys / k_ / kWidth * kWidth;
      for (size_t row = 0; row < rows.count; row += most) {
        const size_t count = std::min(most, rows.count - row);
        const size_t pitch = round_up(count, kWidth);
        for (size_t position = 0; position < length_; ++position) {
          make_keys(x, row * rows.row_step() + position * rows.step, rows.row_step(), count, spare_.keys);
          insert(position, pitch);
        }
        for (size_t j = 0; j < k_; ++j) {
          for (size_t i = 0; i < count; ++i)
            positions[(row + i) * result_row_step + j * rows.step] = main_.positions[j * pitch + i];
        }
      }
      return;
    }
    for (size_t row = 0; row < rows.count; ++row, positions += result_row_step) {
      make_keys(x, row * rows.row_step(), rows.step, length_, main_.keys);
      if (k_ == 1) {
        *positions = static_cast<int64_t>(position_of_greatest());
        continue;
      }
      const Key* leaders = sorted(main_, spare_, keep_candidates()).positions;
      for (size_t j = 0; j < k_; ++j) positions[j * rows.step] = leaders[j];
    }
  }

 private:
  using V = VectorsOf<Key>;
  using Vec = typename V::Vec;
  using Limits = std::numeric_limits<Key>;
  static constexpr size_t kWidth = V::kWidth;
  static_assert(kWidth <= kMostKeyLanes);

  struct Entries {
    Key* keys;
    Key* positions;
  };

  template <class T>
  static void copy_as_keys(const void* x, size_t first, size_t step, size_t count, Key flip, Key* keys) {
    const T* from = static_cast<const T*>(x) + first;
    for (size_t i = 0; i < count; ++i) {
      if constexpr (std::is_floating_point_v<T>) {
        keys[i] = std::bit_cast<Key>(from[i * step]);
      } else {
        keys[i] = static_cast<Key>(from[i * step]) ^ flip;
      }
    }
  }

  /// A float's key is its magnitude's bits, with its sign.
  void make_float_keys(const void* x, size_t first, size_t step, size_t count, Key flip, Key* keys) const {
    using Float = hwy::MakeFloat<Key>;
    if (step != 1) copy_as_keys<Float>(x, first, step, count, 0, keys);
    const Vec infinity = V::all(std::bit_cast<Key>(std::numeric_limits<Float>::infinity()));
    const Vec nan_key = V::all(ranking_.nan_first ? Limits::max() : Limits::min());
    V::for_each(count, [=](size_t i, size_t lanes) HWY_ATTR {
      const Vec bits =
          step != 1
              ? V::read(keys + i)
              : hn::BitCast(V::kTag, VectorsOf<Float>::read(static_cast<const Float*>(x) + first + i, lanes));
      const Vec magnitude = hn::And(bits, V::all(Limits::max()));
      const Vec key = hn::Xor(hn::IfNegativeThenNegOrUndefIfZero(bits, magnitude), V::all(flip));
      V::write(V::padded(hn::IfThenElse(hn::Gt(magnitude, infinity), nan_key, key), lanes, Limits::min()),
               keys + i);
    });
  }

  /// Fills the last vector with the least key.
  HWY_NOINLINE void make_keys(const void* x, size_t first, size_t step, size_t count, Key* keys) const {
    const ElementType type = ranking_.element;
    Key flip = ranking_.greatest_first ? 0 : -1;
    if (type == ElementType::Float32 || type == ElementType::Float64)
      return make_float_keys(x, first, step, count, flip, keys);
    if (type == ElementType::UInt32 || type == ElementType::UInt64) flip ^= Limits::min();
    auto copy = copy_as_keys<Key>;
    if constexpr (sizeof(Key) == sizeof(int32_t)) {
      if (type == ElementType::Int8) copy = copy_as_keys<int8_t>;
      if (type == ElementType::UInt8) copy = copy_as_keys<uint8_t>;
      if (type == ElementType::Int16) copy = copy_as_keys<int16_t>;
      if (type == ElementType::UInt16) copy = copy_as_keys<uint16_t>;
    }
    copy(x, first, step, count, flip, keys);
    std::fill(keys + count, keys + round_up(count, kWidth), Limits::min());
  }

  /// One step of an insertion sort with a row in each lane. The new keys are the spare ones.
  HWY_INLINE void insert(size_t position, size_t pitch) const {
    const size_t filled = std::min(position, k_);
    const bool has_room = filled < k_;
    const auto wins_ties = hn::SetMask(V::kTag, ranking_.later_first);
    const auto [keys, positions] = main_;
    const Key* rivals = spare_.keys;
    for (size_t i = 0; i < pitch; i += kWidth) {
      const Vec rival = V::read(rivals + i);
      Vec moved_key = rival;
      Vec moved_position = V::all(static_cast<Key>(position));
      size_t slot = i;
      for (; slot < filled * pitch; slot += pitch) {
        const Vec key = V::read(keys + slot);
        const Vec own_position = V::read(positions + slot);
        const auto yields = hn::Or(hn::Gt(rival, key), hn::And(wins_ties, hn::Eq(rival, key)));
        V::write(hn::IfThenElse(yields, moved_key, key), keys + slot);
        V::write(hn::IfThenElse(yields, moved_position, own_position), positions + slot);
        moved_key = hn::IfThenElse(yields, key, moved_key);
        moved_position = hn::IfThenElse(yields, own_position, moved_position);
      }
      if (!has_room) continue;
      V::write(moved_key, keys + slot);
      V::write(moved_position, positions + slot);
    }
  }

  /// Of the vectors from `first` on that lie `step` apart.
  HWY_INLINE Vec greatest_in_lanes(size_t first, size_t step) const {
    Vec greatest = V::all(Limits::min());
    for (size_t i = first; i < length_; i += step) greatest = hn::Max(greatest, V::read(main_.keys + i));
    return greatest;
  }

  size_t position_of_greatest() const {
    const Key greatest = hn::ReduceMax(V::kTag, greatest_in_lanes(0, kWidth));
    const auto matches = [&](size_t i) HWY_ATTR {
      return hn::BitsFromMask(V::kTag, hn::Eq(V::read(main_.keys + i), V::all(greatest)));
    };
    if (!ranking_.later_first) {
      size_t i = 0;
      while (matches(i) == 0) i += kWidth;
      return i + std::countr_zero(matches(i));
    }
    size_t i = (length_ - 1) / kWidth * kWidth;
    while (matches(i) == 0) i -= kWidth;
    return std::min<size_t>(i + std::bit_width(matches(i)), length_) - 1;
  }

  /// Moves the entries that may be among the first k to the front, in their order, and counts them. The row
  /// is dealt into 2k groups. At least k keys reach the k-th of the groups' maxima, and seldom many more do.
  size_t keep_candidates() const {
    const auto [keys, positions] = main_;
    const size_t groups = round_up(2 * k_, kWidth);
    if (length_ < 2 * groups) {
      std::iota(positions, positions + length_, Key{0});
      return length_;
    }
    for (size_t i = 0; i < groups; i += kWidth) V::write(greatest_in_lanes(i, groups), spare_.keys + i);
    std::fill_n(spare_.positions, groups, 0);
    const Key bound = sorted(spare_, {spare_.keys + groups, positions}, groups).keys[k_ - 1];
    size_t count = 0;
    size_t ties = 0;
    for (size_t i = 0; i < length_; i += kWidth) {
      const Vec own = V::read(keys + i);
      uint64_t passed =
          hn::BitsFromMask(V::kTag, ties < k_ ? hn::Ge(own, V::all(bound)) : hn::Gt(own, V::all(bound)));
      for (; passed != 0; passed &= passed - 1) {
        const size_t position = i + std::countr_zero(passed);
        ties += keys[position] == bound ? 1 : 0;
        keys[count] = keys[position];
        positions[count++] = static_cast<Key>(position);
      }
    }
    return count;
  }

  /// A stable sort, with the greatest key first. The result is one of the two arguments.
  static HWY_NOINLINE Entries sorted(Entries entries, Entries spare, size_t count) {
    constexpr size_t kMostCompared = 16 * kWidth;
    return count <= kMostCompared ? sort_by_counting(entries, spare, count)
                                  : radix_sort(entries, spare, count);
  }

  /// Counts the entries that come before each. It is quadratic, but has no branch to mispredict.
  static Entries sort_by_counting(Entries from, Entries to, size_t count) {
    for (size_t first = 0; first < count; first += kWidth) {
      const Vec own = V::read(from.keys + first);
      const Vec numbers = hn::Iota(V::kTag, static_cast<Key>(first));
      Vec ranks = V::all(0);
      for (size_t j = 0; j < count; ++j) {
        const Vec other = V::all(from.keys[j]);
        const auto is_earlier_tie = hn::And(hn::Eq(other, own), hn::Lt(V::all(static_cast<Key>(j)), numbers));
        ranks = hn::Sub(ranks, hn::VecFromMask(V::kTag, hn::Or(hn::Gt(other, own), is_earlier_tie)));
      }
      Key places[kWidth];
      V::write(ranks, places);
      for (size_t i = first; i < std::min(first + kWidth, count); ++i) {
        to.keys[places[i - first]] = from.keys[i];
        to.positions[places[i - first]] = from.positions[i];
      }
    }
    return to;
  }

  static Entries radix_sort(Entries from, Entries to, size_t count) {
    constexpr size_t kDigitBits = 8;
    const auto digit = [](Key key, size_t place) {
      return static_cast<uint8_t>((key ^ Limits::max()) >> (place * kDigitBits));
    };
    std::array<std::array<uint32_t, 1 << kDigitBits>, sizeof(Key)> histograms{};
    for (size_t i = 0; i < count; ++i) {
      const Key key = from.keys[i];
      for (size_t place = 0; place < sizeof(Key); ++place) ++histograms[place][digit(key, place)];
    }
    for (size_t place = 0; place < sizeof(Key); ++place) {
      auto& next = histograms[place];
      if (next[digit(from.keys[0], place)] == count) continue;
      std::exclusive_scan(next.begin(), next.end(), next.begin(), uint32_t{0});
      for (size_t i = 0; i < count; ++i) {
        const Key key = from.keys[i];
        const size_t slot = next[digit(key, place)]++;
        to.keys[slot] = key;
        to.positions[slot] = from.positions[i];
      }
      std::swap(from, to);
    }
    return from;
  }

  Ranking ranking_;
  size_t length_;
  size_t k_;
  Entries main_;
  Entries spare_;
};

size_t key_bytes(ElementType element) { return std::max<size_t>(bit_width(element) / 8, sizeof(int32_t)); }

size_t scratch_to_rank(ElementType element, size_t length) {
  return 4 * array_length(length) * key_bytes(element);
}

void rank(const void* x, RowSpan rows, const Ranking& ranking, size_t k, std::byte* scratch,
          int64_t* positions) {
  if (key_bytes(ranking.element) == sizeof(int32_t)) {
    Ranker<int32_t>(ranking, rows.length, k, scratch).run(x, rows, positions);
  } else {
    Ranker<int64_t>(ranking, rows.length, k, scratch).run(x, rows, positions);
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(scratch_to_rank);
HWY_EXPORT(rank);

size_t ranking_scratch_bytes(ElementType element, size_t length) {
  return HWY_DYNAMIC_DISPATCH(scratch_to_rank)(element, length);
}

void rank_rows(const void* x, RowSpan rows, const Ranking& ranking, size_t k, std::byte* scratch,
               int64_t* positions) {
  HWY_DYNAMIC_DISPATCH(rank)(x, rows, ranking, k, scratch, positions);
}

}  // namespace graphopt::cpu
#endif
