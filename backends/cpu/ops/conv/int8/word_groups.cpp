#include "cpu/ops/conv/int8/word_groups.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <functional>

namespace graphopt::cpu::int8 {
namespace {

/// For each 16-bit sum of a panel, the magnitudes of its positive weights and of its negative ones.
class WeightTotals {
 public:
  explicit WeightTotals(size_t width) : sums_(2 * width) {}

  /// Returns whether no sum can overflow yet.
  bool add(const int32_t* word) {
    constexpr int16_t kMost = INT16_MAX / UINT8_MAX;
    const auto* pairs = reinterpret_cast<const std::byte*>(word);
    int16_t greatest = 0;
    for (size_t i = 0; i < sums_; ++i) {
      // Shifts take a pair apart within its lane, so that the loop vectorizes well.
      int16_t pair = 0;
      std::memcpy(&pair, pairs + i * sizeof(pair), sizeof(pair));
      const auto low = static_cast<int16_t>(static_cast<int16_t>(pair << CHAR_BIT) >> CHAR_BIT);
      const auto high = static_cast<int16_t>(pair >> CHAR_BIT);
      const auto above = static_cast<int16_t>(std::max<int16_t>(low, 0) + std::max<int16_t>(high, 0));
      positive_[i] = static_cast<int16_t>(positive_[i] + above);
      negative_[i] = static_cast<int16_t>(negative_[i] + above - low - high);
      greatest = std::max(greatest, std::max(positive_[i], negative_[i]));
    }
    return greatest <= kMost;
  }

  void clear() {
    std::fill_n(positive_.begin(), sums_, 0);
    std::fill_n(negative_.begin(), sums_, 0);
  }

 private:
  size_t sums_;
  std::array<int16_t, 2 * kWidestPanel> positive_{};
  std::array<int16_t, 2 * kWidestPanel> negative_{};
};

}  // namespace

std::vector<WordGroup> group_words(std::span<const int32_t> panel, size_t width) {
  const size_t words = panel.size() / width;
  std::vector<WordGroup> groups;
  WeightTotals totals(width);
  for (size_t first = 0; first < words; first += size_of(groups.back())) {
    totals.clear();
    size_t end = first;
    while (end < words && totals.add(&panel[end * width])) ++end;
    groups.push_back({static_cast<uint16_t>(first), static_cast<uint16_t>(end - first)});
  }
  std::ranges::stable_sort(groups, std::greater(), &WordGroup::words);
  return groups;
}

double relative_time_of(std::span<const WordGroup> groups) {
  constexpr double kLoneWord = 0.85;
  constexpr double kGroupedWord = 0.55;
  constexpr double kWidening = 0.7;
  double time = 0;
  for (const WordGroup group : groups)
    time += group.words > 1 ? kWidening + kGroupedWord * group.words : kLoneWord * (2 - group.words);
  return time;
}

bool are_in_bounds(std::span<const WordGroup> groups) {
  size_t done = 0;
  for (size_t i = 0; done < groups.size(); done += size_of(groups[i++])) {
    if (groups[i].first + size_of(groups[i]) > groups.size() ||
        (i > 0 && groups[i].words > groups[i - 1].words))
      return false;
  }
  return done == groups.size();
}

}  // namespace graphopt::cpu::int8
