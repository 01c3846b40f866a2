#include "cpu/microkernels/int8/elementwise.h"
#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/int8/requantize.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/int8/quantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using int8::Requantization;
using int8::Sums;

enum class Kind : uint8_t { None, Sums, Floats, Bytes };

/// One pass over a block. It reads int32 sums, or floats in their place; adds the residual; and writes the
/// output, or back into the block.
template <Kind kFrom, Kind kResidual, Kind kTo>
void sweep(const Requantization& epilogue, const Sums& block, float low, float high) {
  // Copies, as the store of a byte may alias anything.
  const auto [data, first_row, rows, first_column, columns] = block;
  const size_t pitch = hwy::RoundUpTo(columns, kLanes);
  const size_t step = epilogue.columns;
  const std::byte* residual = epilogue.residual;
  std::byte* results = epilogue.results;
  const int8::U8QuantParams residual_params = epilogue.residual_params.value_or(int8::U8QuantParams());
  const Decoder decoder(residual_params);
  const Encoder encoder(epilogue.output_params.value_or(int8::U8QuantParams()), low, high);
  // An int8 output is computed in units of its scale throughout.
  const float unit = kTo == Kind::Bytes ? 1 / epilogue.output_params->scale : 1;
  const Vector residual_factor = splat(residual_params.scale * unit);

  for_each_vector(columns, [&](size_t column, size_t count) HWY_ATTR {
    const Vector factor = hn::Mul(hn::LoadU(kFloats, epilogue.scales + first_column + column),
                                  splat(epilogue.input_scale * unit));
    const Vector bias = hn::Mul(hn::LoadU(kFloats, epilogue.biases + first_column + column), splat(unit));
    size_t offset = first_row * step + first_column + column;
    int32_t* cell = data + column;
    for (size_t row = 0; row < rows; ++row, cell += pitch, offset += step) {
      const auto bits = hn::LoadU(kInts, cell);
      Vector value = kFrom == Kind::Sums ? hn::MulAdd(hn::ConvertTo(kFloats, bits), factor, bias)
                                         : hn::Mul(hn::BitCast(kFloats, bits), splat(unit));
      if constexpr (kResidual == Kind::Floats)
        value = hn::MulAdd(load(reinterpret_cast<const float*>(residual) + offset, count), residual_factor,
                           value);
      if constexpr (kResidual == Kind::Bytes)
        value = hn::MulAdd(decoder.steps(reinterpret_cast<const uint8_t*>(residual) + offset, count),
                           residual_factor, value);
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
void sweep_adding(const Requantization& epilogue, const Sums& block, float low = -INFINITY,
                  float high = INFINITY) {
  if (epilogue.residual == nullptr) return sweep<kFrom, Kind::None, kTo>(epilogue, block, low, high);
  epilogue.residual_params ? sweep<kFrom, Kind::Bytes, kTo>(epilogue, block, low, high)
                           : sweep<kFrom, Kind::Floats, kTo>(epilogue, block, low, high);
}

template <Kind kFrom>
void sweep_out(const Requantization& epilogue, const Sums& block, float low = -INFINITY,
               float high = INFINITY) {
  epilogue.output_params ? sweep_adding<kFrom, Kind::Bytes>(epilogue, block, low, high)
                         : sweep_adding<kFrom, Kind::Floats>(epilogue, block, low, high);
}

void activate(const Function& function, const Sums& block) {
  auto* values = reinterpret_cast<float*>(block.data);
  const size_t count = block.rows * hwy::RoundUpTo(block.columns, kLanes);
  apply(function, {values, count, 1}, {}, values, 1, count);
}

template <Kind kFrom>
void requantize_from(const Requantization& epilogue, const Sums& block) {
  const std::optional<Function>& late = epilogue.activations.late;
  if (!late) return sweep_out<kFrom>(epilogue, block);
  if (late->kind == Function::Kind::Clip) return sweep_out<kFrom>(epilogue, block, late->alpha, late->beta);
  sweep_adding<kFrom, Kind::None>(epilogue, block);
  activate(*late, block);
  Requantization rest = epilogue;
  rest.residual = nullptr;
  sweep_out<Kind::Floats>(rest, block);
}

void requantize_sums(const Requantization& epilogue, const Sums& block) {
  if (epilogue.scales == nullptr) {
    for (size_t row = 0; row < block.rows; ++row) {
      std::copy_n(block.data + row * hwy::RoundUpTo(block.columns, kLanes), block.columns,
                  reinterpret_cast<int32_t*>(epilogue.results) + (block.first_row + row) * epilogue.columns +
                      block.first_column);
    }
    return;
  }
  if (!epilogue.activations.early) return requantize_from<Kind::Sums>(epilogue, block);
  sweep<Kind::Sums, Kind::None, Kind::None>(epilogue, block, 0, 0);
  activate(*epilogue.activations.early, block);
  requantize_from<Kind::Floats>(epilogue, block);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(requantize_sums);

void int8::requantize(const Requantization& epilogue, const Sums& sums) {
  HWY_DYNAMIC_DISPATCH(requantize_sums)(epilogue, sums);
}

}  // namespace graphopt::cpu
#endif
