#include "cpu/microkernels/f32/recurrent.h"

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/recurrent.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

template <size_t kGates, size_t kVectors>
HWY_FLATTEN void multiply_row_by_gates(const recurrent::RowProduct product) {
  constexpr size_t kWidth = kVectors * kLanes;
  Register sums[kGates * kVectors];
  unrolled<kGates * kVectors>([&](size_t i) HWY_ATTR { sums[i] = bare(splat(0)); });
  for (size_t k = 0; k < product.depth; ++k) {
    const Vector factor = splat(product.row[k]);
    unrolled<kGates * kVectors>([&](size_t i) HWY_ATTR {
      const float* weights = product.first.data + (i / kVectors * product.depth + k) * kWidth;
      sums[i] = bare(hn::MulAdd(factor, hn::Load(kFloats, weights + i % kVectors * kLanes), Vector{sums[i]}));
    });
  }
  unrolled<kGates * kVectors>([&](size_t i) HWY_ATTR {
    float* to = product.sums + i / kVectors * product.gate_step + i % kVectors * kLanes;
    hn::StoreU(hn::Add(Vector{sums[i]}, hn::LoadU(kFloats, to)), kFloats, to);
  });
}

void multiply_gate_row(const recurrent::RowProduct& product) {
  with_constant<1, recurrent::kMostGates>(product.gates, [&](auto gates) HWY_ATTR {
    constexpr size_t kGates = decltype(gates)::value;
    with_constant<1, kRegisters.panel_vectors>(product.first.vectors, [&](auto vectors) HWY_ATTR {
      multiply_row_by_gates<kGates, vectors>(product);
    });
  });
}

template <class Formula, class... Sources>
HWY_INLINE void combine_gate_rows(recurrent::Target result, recurrent::Extent extent, const Formula& formula,
                                  Sources... sources) {
  for (size_t row = 0; row < extent.rows; ++row) {
    for_each_vector(extent.columns, [&](size_t column, size_t count) HWY_ATTR {
      store(formula(load(sources.at(row, column).data, count)...), result.at(row, column).data, count);
    });
  }
}

void gate_rows(recurrent::Source gate, recurrent::Source a, recurrent::Target result,
               recurrent::Extent extent) {
  combine_gate_rows(result, extent, [](Vector g, Vector x) HWY_ATTR { return hn::Mul(g, x); }, gate, a);
}

void gate_and_add_rows(recurrent::Source gate, recurrent::Source a, recurrent::Source b,
                       recurrent::Target result, recurrent::Extent extent) {
  combine_gate_rows(
      result, extent, [](Vector g, Vector x, Vector y) HWY_ATTR { return hn::MulAdd(g, x, y); }, gate, a, b);
}

void mix_gate_rows(recurrent::Source gate, recurrent::Source a, recurrent::Source b, recurrent::Target result,
                   recurrent::Extent extent) {
  combine_gate_rows(
      result, extent,
      [](Vector g, Vector x, Vector y)
          HWY_ATTR { return hn::MulAdd(g, x, hn::Mul(hn::Sub(splat(1), g), y)); },
      gate, a, b);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(multiply_gate_row);
HWY_EXPORT(gate_rows);
HWY_EXPORT(gate_and_add_rows);
HWY_EXPORT(mix_gate_rows);

void recurrent::multiply_row(const RowProduct& product) { HWY_DYNAMIC_DISPATCH(multiply_gate_row)(product); }

void recurrent::gate(Source gate, Source a, Target result, Extent extent) {
  HWY_DYNAMIC_DISPATCH(gate_rows)(gate, a, result, extent);
}

void recurrent::gate_and_add(Source gate, Source a, Source b, Target result, Extent extent) {
  HWY_DYNAMIC_DISPATCH(gate_and_add_rows)(gate, a, b, result, extent);
}

void recurrent::mix(Source gate, Source a, Source b, Target result, Extent extent) {
  HWY_DYNAMIC_DISPATCH(mix_gate_rows)(gate, a, b, result, extent);
}

}  // namespace graphopt::cpu
#endif
