#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/epilogue.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"
#include "cpu/microkernels/f32/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {

HWY_FLATTEN void apply_epilogue(Register* values, size_t pitch, const Epilogue& epilogue,
                                const TileOffsets& offsets, Lanes lanes) {
  // Copies, as the store of a vector may alias anything.
  const TileOffsets place = offsets;
  float* data = epilogue.data;
  const float* residual = epilogue.residual;
  const auto for_each = [&](const auto& body) HWY_ATTR {
    for (size_t row = 0; row < place.rows; ++row) {
      size_t offset = place.offset + row * place.row_step;
      for (size_t i = 0; i < place.length; ++i, offset += place.pixel_step)
        body(values[row * pitch + i], offset);
    }
  };
  const auto in_place = [&](const auto formula) HWY_ATTR {
    for_each([&](Register& value, size_t /*offset*/) HWY_ATTR { value = bare(formula(Vector{value})); });
  };
  const auto out = [&](const auto formula) HWY_ATTR {
    for_each([&](Register value, size_t offset) HWY_ATTR {
      if (residual != nullptr) value += bare(hn::LoadU(kFloats, residual + offset));
      hn::StoreU(formula(Vector{value}), kFloats, data + offset);
    });
  };

  const auto works_in_registers = [](const Function& function) {
    return !function.is_binary() && function.program == nullptr;
  };
  const auto activate = [&](const Function& function) HWY_ATTR {
    if (works_in_registers(function)) return with_formula(function, in_place);
    if (function.program != nullptr) {
      const size_t rows_at_once = pitch == place.length ? place.rows : 1;
      for (size_t row = 0; row < place.rows; row += rows_at_once) {
        auto* floats = reinterpret_cast<float*>(values + row * pitch);
        apply(function, {floats, 0, 1}, {}, floats, 1, rows_at_once * place.length * kLanes);
      }
      return;
    }
    for (size_t row = 0; row < place.rows; ++row) {
      const Vector slopes =
          hn::LoadU(kFloats, epilogue.slopes.of(data + place.offset + row * place.row_step));
      for (Register& value : std::span(values + row * pitch, place.length))
        value = bare(by_sign(Vector{value}, hn::Mul(Vector{value}, slopes)));
    }
  };

  const auto& [early, late] = epilogue.activations;
  if (early) activate(*early);
  if (lanes.real == kLanes && (!late || works_in_registers(*late)))
    return late ? with_formula(*late, out) : out([](Vector x) HWY_ATTR { return x; });

  if (residual != nullptr) {
    for_each([&](Register& value, size_t offset)
                 HWY_ATTR { value += bare(load(residual + offset, lanes.stored)); });
  }
  if (late) activate(*late);
  const auto is_real = hn::FirstN(kFloats, lanes.real);
  for_each([&](Register value, size_t offset)
               HWY_ATTR { store(hn::IfThenElseZero(is_real, Vector{value}), data + offset, lanes.stored); });
}

}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
