#include "cpu/microkernels/int8/elementwise.h"
#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/finish.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/int8/elementwise-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using integer::Finish;
using integer::Sums;

enum class Kind : uint8_t { None, Sums, Floats, Bytes };

/// One pass over a block: from its sums, or from floats in their place; with an addend; and into the results,
/// or back into the block.
template <Kind kFrom, Kind kAddend, Kind kTo>
void sweep(const Finish& finish, const Sums& block, float low, float high) {
  // Copies, as the store of a byte may alias anything.
  const auto [data, first_row, rows, first_column, columns] = block;
  const size_t pitch = hwy::RoundUpTo(columns, kLanes);
  const size_t step = finish.columns;
  const std::byte* addend = finish.addend;
  std::byte* results = finish.results;
  const integer::Code addend_code = finish.addend_code.value_or(integer::Code());
  const Decoder decoder(addend_code);
  const Encoder encoder(finish.code.value_or(integer::Code()), low, high);
  // Bytes are counted in their steps all along.
  const float unit = kTo == Kind::Bytes ? 1 / finish.code->scale : 1;
  const Vector addend_factor = splat(addend_code.scale * unit);

  for_each_vector(columns, [&](size_t column, size_t count) HWY_ATTR {
    const Vector factor =
        hn::Mul(hn::LoadU(kFloats, finish.scales + first_column + column), splat(finish.image_scale * unit));
    const Vector bias = hn::Mul(hn::LoadU(kFloats, finish.biases + first_column + column), splat(unit));
    size_t offset = first_row * step + first_column + column;
    int32_t* cell = data + column;
    for (size_t row = 0; row < rows; ++row, cell += pitch, offset += step) {
      const auto bits = hn::LoadU(kInts, cell);
      Vector value = kFrom == Kind::Sums ? hn::MulAdd(hn::ConvertTo(kFloats, bits), factor, bias)
                                         : hn::Mul(hn::BitCast(kFloats, bits), splat(unit));
      if constexpr (kAddend == Kind::Floats)
        value =
            hn::MulAdd(load(reinterpret_cast<const float*>(addend) + offset, count), addend_factor, value);
      if constexpr (kAddend == Kind::Bytes)
        value = hn::MulAdd(decoder.steps(reinterpret_cast<const uint8_t*>(addend) + offset, count),
                           addend_factor, value);
      if constexpr (kTo == Kind::Bytes) {
        encoder.store(value, reinterpret_cast<uint8_t*>(results) + offset, count);
      } else if constexpr (kTo == Kind::Floats) {
        store(clamp(value, splat(low), splat(high)), reinterpret_cast<float*>(results) + offset, count);
      } else {
        hn::StoreU(hn::BitCast(kInts, value), kInts, cell);
      }
    }
  });
}

template <Kind kFrom, Kind kTo>
void sweep_adding(const Finish& finish, const Sums& block, float low = -INFINITY, float high = INFINITY) {
  if (finish.addend == nullptr) return sweep<kFrom, Kind::None, kTo>(finish, block, low, high);
  finish.addend_code ? sweep<kFrom, Kind::Bytes, kTo>(finish, block, low, high)
                     : sweep<kFrom, Kind::Floats, kTo>(finish, block, low, high);
}

template <Kind kFrom>
void sweep_out(const Finish& finish, const Sums& block, float low = -INFINITY, float high = INFINITY) {
  finish.code ? sweep_adding<kFrom, Kind::Bytes>(finish, block, low, high)
              : sweep_adding<kFrom, Kind::Floats>(finish, block, low, high);
}

void activate(const Function& function, const Sums& block) {
  auto* values = reinterpret_cast<float*>(block.data);
  const size_t count = block.rows * hwy::RoundUpTo(block.columns, kLanes);
  apply(function, {values, count, 1}, {}, values, 1, count);
}

template <Kind kFrom>
void finish_from(const Finish& finish, const Sums& block) {
  const std::optional<Function>& late = finish.activations.late;
  if (!late) return sweep_out<kFrom>(finish, block);
  if (late->kind == Function::Kind::Clip) return sweep_out<kFrom>(finish, block, late->alpha, late->beta);
  sweep_adding<kFrom, Kind::None>(finish, block);
  activate(*late, block);
  Finish rest = finish;
  rest.addend = nullptr;
  sweep_out<Kind::Floats>(rest, block);
}

void finish_sums(const Finish& finish, const Sums& block) {
  if (finish.scales == nullptr) {
    for (size_t row = 0; row < block.rows; ++row) {
      std::copy_n(block.data + row * hwy::RoundUpTo(block.columns, kLanes), block.columns,
                  reinterpret_cast<int32_t*>(finish.results) + (block.first_row + row) * finish.columns +
                      block.first_column);
    }
    return;
  }
  if (!finish.activations.early) return finish_from<Kind::Sums>(finish, block);
  sweep<Kind::Sums, Kind::None, Kind::None>(finish, block, 0, 0);
  activate(*finish.activations.early, block);
  finish_from<Kind::Floats>(finish, block);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(finish_sums);

void integer::finish(const Finish& finish, const Sums& sums) {
  HWY_DYNAMIC_DISPATCH(finish_sums)(finish, sums);
}

}  // namespace graphopt::cpu
#endif
