#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace graphopt::ops {

/// Random words in blocks of four, by Philox4x32-10. A block follows from the key and its number, so any
/// thread can compute any part.
class RandomStream {
 public:
  static constexpr size_t kBlockWords = 4;
  static constexpr uint32_t kRounds = 10;
  static constexpr std::array<uint32_t, 2> kFactors{0xD2511F53, 0xCD9E8D57};
  using Block = std::array<uint32_t, kBlockWords>;

  /// Without a seed, each stream is a new one.
  explicit RandomStream(std::optional<float> seed);

  /// An independent stream for each iteration of a loop.
  RandomStream in_iteration(int64_t counter) const;

  /// The stream is substream 0. The others serve elements that need more words than their share.
  Block block(uint64_t index, uint64_t substream = 0) const;

  uint32_t key(uint32_t round, size_t half) const {
    constexpr std::array<uint32_t, 2> kSteps{0x9E3779B9, 0xBB67AE85};
    return key_[half] + round * kSteps[half];
  }

 private:
  /// Makes the key the start of that block.
  void rekey(uint64_t index, uint64_t substream);

  std::array<uint32_t, 2> key_{};
};

/// The words of some neighbouring elements.
struct Draws {
  const RandomStream& stream;
  size_t first;  ///< The number of the first element.
  size_t words_each;
  const uint32_t* words;

  /// In [0, 1), with 53 bits. An element needs two words for it.
  double fraction(size_t i) const {
    const auto high = static_cast<int32_t>(words[i * words_each] >> 5U);
    return (high * 0x1p26 + static_cast<int32_t>(words[i * words_each + 1] >> 6U)) * 0x1p-53;
  }
};

}  // namespace graphopt::ops
