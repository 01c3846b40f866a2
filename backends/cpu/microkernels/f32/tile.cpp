#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/tile.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/f32/formulas-inl.h"
#include "cpu/microkernels/f32/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {

HWY_FLATTEN void drain(Register* values, size_t pitch, const Sink& sink, const Placement& placement,
                       Lanes lanes) {
  // Copies, as the store of a vector may alias anything.
  const Placement place = placement;
  float* data = sink.data;
  const float* addend = sink.addend;
  const auto for_each = [&](const auto& body) HWY_ATTR {
    for (size_t line = 0; line < place.lines; ++line) {
      size_t offset = place.offset + line * place.line_step;
      for (size_t i = 0; i < place.length; ++i, offset += place.pixel_step)
        body(values[line * pitch + i], offset);
    }
  };
  const auto in_place = [&](const auto formula) HWY_ATTR {
    for_each([&](Register& value, size_t /*offset*/) HWY_ATTR { value = bare(formula(Vector{value})); });
  };
  const auto out = [&](const auto formula) HWY_ATTR {
    for_each([&](Register value, size_t offset) HWY_ATTR {
      if (addend != nullptr) value += bare(hn::LoadU(kFloats, addend + offset));
      hn::StoreU(formula(Vector{value}), kFloats, data + offset);
    });
  };

  const auto activate = [&](const Function& function) HWY_ATTR {
    if (!function.is_binary()) return with_formula(function, in_place);
    for (size_t line = 0; line < place.lines; ++line) {
      const Vector slopes = hn::LoadU(kFloats, sink.slopes.of(data + place.offset + line * place.line_step));
      for (Register& value : std::span(values + line * pitch, place.length))
        value = bare(by_sign(Vector{value}, hn::Mul(Vector{value}, slopes)));
    }
  };

  const auto& [early, late] = sink.activations;
  if (early) activate(*early);
  if (lanes.real == kLanes && !(late && late->is_binary()))
    return late ? with_formula(*late, out) : out([](Vector x) HWY_ATTR { return x; });

  if (addend != nullptr) {
    for_each([&](Register& value, size_t offset)
                 HWY_ATTR { value += bare(load(addend + offset, lanes.stored)); });
  }
  if (late) activate(*late);
  const auto is_real = hn::FirstN(kFloats, lanes.real);
  for_each([&](Register value, size_t offset)
               HWY_ATTR { store(hn::IfThenElseZero(is_real, Vector{value}), data + offset, lanes.stored); });
}

}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
