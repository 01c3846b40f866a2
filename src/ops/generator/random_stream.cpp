#include "ops/generator/random_stream.h"

#include <atomic>
#include <bit>
#include <chrono>
#include <random>

namespace graphopt::ops {

RandomStream::RandomStream(std::optional<float> seed) {
  if (seed) {
    key_[0] = std::bit_cast<uint32_t>(*seed);
    return;
  }
  // The device is too slow to ask in each run. The clock tells a forked process from its parent.
  static const std::array<uint32_t, 2> kEntropy{std::random_device()(), std::random_device()()};
  static std::atomic<uint64_t> streams = 0;
  key_ = kEntropy;
  rekey(streams++, std::chrono::steady_clock::now().time_since_epoch().count());
}

RandomStream RandomStream::in_iteration(int64_t counter) const {
  RandomStream inner = *this;
  inner.rekey(counter, UINT64_MAX);
  return inner;
}

RandomStream::Block RandomStream::block(uint64_t index, uint64_t substream) const {
  const auto low = [](uint64_t number) { return static_cast<uint32_t>(number); };
  const auto high = [](uint64_t number) { return static_cast<uint32_t>(number >> 32U); };
  Block x{low(index), high(index), low(substream), high(substream)};
  for (uint32_t round = 0; round < kRounds; ++round) {
    const uint64_t a = uint64_t{x[0]} * kFactors[0];
    const uint64_t b = uint64_t{x[2]} * kFactors[1];
    x = {high(b) ^ x[1] ^ key(round, 0), low(b), high(a) ^ x[3] ^ key(round, 1), low(a)};
  }
  return x;
}

void RandomStream::rekey(uint64_t index, uint64_t substream) {
  const Block words = block(index, substream);
  key_ = {words[0], words[1]};
}

}  // namespace graphopt::ops
