#include "cpu/ops/data_movement/updates.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "cpu/ops/data_movement/strided_copy.h"
#include "tensor/elements.h"
#include "tensor/stored_types.h"

namespace graphopt::cpu {
namespace {

using ops::Merge;

/// Calls visit(update, place).
template <class Visit>
void for_each_owned(const Updates& updates, Visit visit) {
  for (size_t i = 0; i < updates.places.size(); ++i) {
    if (const size_t place = updates.places[i]; place - updates.owned.begin < updates.owned.size())
      visit(i, place);
  }
}

void replace_slices(Updates updates) {
  with_constant_size<sizeof(int64_t)>(updates.slice_bytes, [&](auto size) {
    for_each_owned(updates, [&](size_t update, size_t place) {
      copy_bytes(updates.from + update * size, updates.to + place * size, size);
    });
  });
}

/// Integers wrap, and NaN is kept on either side.
template <Merge kMerge, class T>
T merged_element(T old, T update) {
  if constexpr (std::is_same_v<T, StoredBool>) {
    const bool needs_both = kMerge == Merge::Mul || kMerge == Merge::Min;
    return convert<StoredBool>(needs_both ? old.byte * update.byte : old.byte + update.byte);
  } else if constexpr (kMerge == Merge::Add || kMerge == Merge::Mul) {
    using Promoted = std::common_type_t<T, unsigned>;
    return static_cast<T>(kMerge == Merge::Add ? Promoted{old} + update : Promoted{old} * update);
  } else {
    const T extreme = kMerge == Merge::Max ? std::max(old, update) : std::min(old, update);
    return std::isnan(update) ? update : extreme;
  }
}

template <Merge kMerge, class T>
void merge_slices(Updates updates) {
  const auto* from = reinterpret_cast<const T*>(updates.from);
  auto* to = reinterpret_cast<T*>(updates.to);
  const size_t length = updates.slice_bytes / sizeof(T);
  if (length == 1) {
    return for_each_owned(updates, [=](size_t update, size_t place) {
      to[place] = merged_element<kMerge>(to[place], from[update]);
    });
  }
  for_each_owned(updates, [=](size_t update, size_t place) {
    const T* __restrict source = from + update * length;
    T* __restrict target = to + place * length;
    for (size_t i = 0; i < length; ++i) target[i] = merged_element<kMerge>(target[i], source[i]);
  });
}

/// Sums and products have the same bits with a sign as without.
template <class T>
ApplyUpdates merger_of(Merge merge) {
  using Ring =
      typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;
  if (merge == Merge::Add) return merge_slices<Merge::Add, Ring>;
  if (merge == Merge::Mul) return merge_slices<Merge::Mul, Ring>;
  return merge == Merge::Max ? merge_slices<Merge::Max, T> : merge_slices<Merge::Min, T>;
}

}  // namespace

ApplyUpdates updates_for(Merge merge, ElementType type) {
  if (merge == Merge::Replace) return replace_slices;
  if (!is_computable(type)) return nullptr;
  ApplyUpdates apply = nullptr;
  with_stored_type(type, [&]<class T>(T) {
    if constexpr (!kIsHalf<T>) apply = merger_of<T>(merge);
  });
  return apply;
}

}  // namespace graphopt::cpu
