#include "cpu/microkernels/common/philox.h"

#include <array>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/common/philox.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each word has the low half of a 64-bit lane. Nothing reads the high half, so a product is its own low word.
constexpr hn::ScalableTag<uint64_t> kWide;
constexpr hn::ScalableTag<uint32_t> kWords;
using Wide = hn::Vec<hn::ScalableTag<uint64_t>>;

HWY_INLINE Wide times(Wide word, uint32_t factor) {
  return hn::MulEven(hn::BitCast(kWords, word), hn::Set(kWords, factor));
}

HWY_INLINE Wide join(Wide low, Wide high) {
  return hn::BitCast(kWide,
                     hn::OddEven(hn::BitCast(kWords, hn::ShiftLeft<32>(high)), hn::BitCast(kWords, low)));
}

void philox_blocks(const ops::RandomStream& stream, uint64_t first, size_t count, uint32_t* words) {
  using Stream = ops::RandomStream;
  // Each round waits for the one before, so two vectors take turns.
  constexpr size_t kChains = 2;
  constexpr size_t kStep = hn::MaxLanes(kWide);
  static_assert(kPhiloxGranule % (kChains * kStep) == 0);
  std::array<std::array<Wide, 2>, Stream::kRounds> keys;
  for (uint32_t round = 0; round < Stream::kRounds; ++round)
    keys[round] = {hn::Set(kWide, stream.key(round, 0)), hn::Set(kWide, stream.key(round, 1))};

  for (size_t i = 0; i < count; i += kChains * kStep) {
    std::array<std::array<Wide, Stream::kBlockWords>, kChains> states;
    for (size_t chain = 0; chain < kChains; ++chain) {
      const Wide index = hn::Add(hn::Iota(kWide, 0), hn::Set(kWide, first + i + chain * kStep));
      states[chain] = {index, hn::ShiftRight<32>(index), hn::Zero(kWide), hn::Zero(kWide)};
    }
    for (const auto& key : keys) {
      for (auto& x : states) {
        const Wide a = times(x[0], Stream::kFactors[0]);
        const Wide b = times(x[2], Stream::kFactors[1]);
        x = {hn::Xor3(x[1], key[0], hn::ShiftRight<32>(b)), b, hn::Xor3(x[3], key[1], hn::ShiftRight<32>(a)),
             a};
      }
    }
    for (size_t chain = 0; chain < kChains; ++chain) {
      const auto& x = states[chain];
      hn::StoreInterleaved2(join(x[0], x[1]), join(x[2], x[3]), kWide,
                            reinterpret_cast<uint64_t*>(words + (i + chain * kStep) * Stream::kBlockWords));
    }
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(philox_blocks);

void generate_blocks(const ops::RandomStream& stream, uint64_t first, size_t count, uint32_t* words) {
  HWY_DYNAMIC_DISPATCH(philox_blocks)(stream, first, count, words);
}

}  // namespace graphopt::cpu
#endif
