#include "cpu/microkernels/int8/amx.h"

#include <array>
#include <bit>

#include "cpu/microkernels/int8/gemm.h"
#include "cpu/onednn/runtime.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// The compilers' intrinsics do not say that they touch memory. No other processor gets this far.
#ifdef __x86_64__
#define GRAPHOPT_AMX(...) asm volatile(__VA_ARGS__ : "memory")
#else
#define GRAPHOPT_AMX(...) __builtin_trap()
#endif

namespace graphopt::cpu::int8 {
namespace {

constexpr size_t kLanes = 16;

// Tile registers 0 to 3 hold the sums of two tiles of A with two of B.
constexpr int kTileA = 4;
constexpr int kTileB = 6;

struct alignas(kLineBytes) Configuration {
  uint8_t palette = 1;
  std::array<uint8_t, 15> reserved{};
  std::array<uint16_t, 16> row_bytes{};
  std::array<uint8_t, 16> rows{};
};

template <int kTile>
void load([[maybe_unused]] const void* from, [[maybe_unused]] size_t step) {
  GRAPHOPT_AMX("tileloadd (%0,%1), %%tmm%c2" : : "r"(from), "r"(step), "i"(kTile));
}

/// For weights, which would only push the image out of the first-level cache.
template <int kTile>
void stream([[maybe_unused]] const void* from, [[maybe_unused]] size_t step) {
  GRAPHOPT_AMX("tileloaddt1 (%0,%1), %%tmm%c2" : : "r"(from), "r"(step), "i"(kTile));
}

template <int kTile>
void store([[maybe_unused]] void* to, [[maybe_unused]] size_t step) {
  GRAPHOPT_AMX("tilestored %%tmm%c2, (%0,%1)" : : "r"(to), "r"(step), "i"(kTile));
}

template <int kRow, int kColumn>
void add_product() {
  GRAPHOPT_AMX("tdpbusd %%tmm%c0, %%tmm%c1, %%tmm%c2" : : "i"(kTileB + kColumn), "i"(kTileA + kRow),
               "i"(2 * kRow + kColumn));
}

template <bool kTwoRows, bool kTwoColumns>
void multiply_block(const AmxTiles::Place* places, const AmxTiles::Operands& operands, size_t vector,
                    size_t words, AmxTiles::Ahead& ahead) {
  const size_t step = operands.vectors * kLineBytes;
  const size_t column = vector * kLanes;
  load<0>(operands.start + column, 0);
  if constexpr (kTwoColumns) load<1>(operands.start + column + kLanes, 0);
  if constexpr (kTwoRows) load<2>(operands.start + column, 0);
  if constexpr (kTwoRows && kTwoColumns) load<3>(operands.start + column + kLanes, 0);

  const int32_t* weights = operands.panel + column;
  const std::byte* upper = places[0].a;
  const std::byte* lower = places[kTwoRows ? 1 : 0].a;
  const size_t row_step = operands.row_step;
  const size_t run_bytes = operands.run_words * kWordBytes;
  auto [next, end, lines] = ahead;
  for (const size_t run : operands.runs) {
    for (size_t offset = run; offset < run + run_bytes; offset += words * kWordBytes) {
      stream<kTileB>(weights, step);
      load<kTileA>(upper + offset, row_step);
      add_product<0, 0>();
      if constexpr (kTwoColumns) {
        stream<kTileB + 1>(weights + kLanes, step);
        add_product<0, 1>();
      }
      if constexpr (kTwoRows) {
        load<kTileA + 1>(lower + offset, row_step);
        add_product<1, 0>();
        if constexpr (kTwoColumns) add_product<1, 1>();
      }
      weights += words * step / kWordBytes;
      for (size_t line = 0; line < lines && next < end; ++line, next += kLineBytes)
        __builtin_prefetch(std::bit_cast<const void*>(next), 0, 2);
    }
  }
  ahead.next = next;

  store<0>(places[0].sums + column, step);
  if constexpr (kTwoColumns) store<1>(places[0].sums + column + kLanes, step);
  if constexpr (kTwoRows) store<2>(places[1].sums + column, step);
  if constexpr (kTwoRows && kTwoColumns) store<3>(places[1].sums + column + kLanes, step);
}

}  // namespace

bool has_amx() { return registers().has_vnni && onednn::may_use(dnnl::cpu_isa::avx512_core_amx); }

size_t AmxTiles::size_for(size_t length) { return divide_up(length, divide_up(length, kLargest)); }

AmxTiles::AmxTiles(size_t rows, size_t words) : words_(words) {
  Configuration shapes;
  for (int tile = 0; tile < kTileB + 2; ++tile) {
    shapes.rows.at(tile) = static_cast<uint8_t>(tile < kTileB ? rows : words);
    shapes.row_bytes.at(tile) =
        static_cast<uint16_t>(tile >= kTileA && tile < kTileB ? words * kWordBytes : kLineBytes);
  }
  GRAPHOPT_AMX("ldtilecfg %0" : : "m"(shapes));
}

AmxTiles::~AmxTiles() { GRAPHOPT_AMX("tilerelease" : :); }

void AmxTiles::multiply(std::span<const Place> places, const Operands& operands, Ahead& ahead) const {
  constexpr std::array kBlocks{multiply_block<false, false>, multiply_block<false, true>,
                               multiply_block<true, false>, multiply_block<true, true>};
  for (size_t vector = 0; vector < operands.vectors; vector += 2) {
    const size_t shape = 2 * (places.size() - 1) + (vector + 1 < operands.vectors ? 1 : 0);
    kBlocks.at(shape)(places.data(), operands, vector, words_, ahead);
  }
}

size_t AmxTiles::repeat_multiply_adds() {
  constexpr size_t kRepeats = 1024;
  const AmxTiles tiles(kLargest, kLargest);
  for (size_t repeat = 0; repeat < kRepeats; ++repeat) {
    add_product<0, 0>();
    add_product<0, 1>();
    add_product<1, 0>();
    add_product<1, 1>();
  }
  return kRepeats * 4 * kLargest * kLanes * kLargest * kWordBytes;
}

}  // namespace graphopt::cpu::int8
