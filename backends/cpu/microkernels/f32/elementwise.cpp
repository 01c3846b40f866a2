#include "cpu/microkernels/f32/elementwise.h"

#include "cpu/microkernels/formula/program.h"
#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/f32/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

struct Tile {
  Rows a;
  Rows b;
  float* result;
  size_t rows;
  size_t columns;
};

template <bool kRepeats>
HWY_INLINE Vector read(const float* row, size_t column, size_t count) {
  return kRepeats ? splat(*row) : load(row + column, count);
}

template <bool kRepeatsA, bool kRepeatsB, class Formula>
void fill(const Tile tile, const Formula formula) {
  for (size_t row = 0; row < tile.rows; ++row) {
    const float* a = tile.a.data + row * tile.a.row_step;
    const float* b = tile.b.data + row * tile.b.row_step;
    float* result = tile.result + row * tile.columns;
    for_each_vector(tile.columns, [&](size_t column, size_t count) HWY_ATTR {
      store(formula(read<kRepeatsA>(a, column, count), read<kRepeatsB>(b, column, count)), result + column,
            count);
    });
  }
}

/// The operand has the result's shape, so it never repeats.
template <class Formula>
void unary(Tile tile, const Formula formula) {
  tile.b = tile.a;
  fill<false, false>(tile, [=](Vector x, Vector /*same*/) HWY_ATTR { return formula(x); });
}

/// Both operands repeat only where there is one column.
template <class Formula>
void binary(const Tile& tile, const Formula formula) {
  if (tile.a.column_step == 0) return fill<true, false>(tile, formula);
  if (tile.b.column_step == 0) return fill<false, true>(tile, formula);
  fill<false, false>(tile, formula);
}

void apply_function(Function function, Rows a, Rows b, float* result, size_t rows, size_t columns) {
  const Tile tile{a, b, result, rows, columns};
  switch (function.kind) {
    case Function::Kind::Add:
      return binary(tile, [](Vector x, Vector y) HWY_ATTR { return hn::Add(x, y); });
    case Function::Kind::Sub:
      return binary(tile, [](Vector x, Vector y) HWY_ATTR { return hn::Sub(x, y); });
    case Function::Kind::Mul:
      return binary(tile, [](Vector x, Vector y) HWY_ATTR { return hn::Mul(x, y); });
    case Function::Kind::Div:
      return binary(tile, [](Vector x, Vector y) HWY_ATTR { return hn::Div(x, y); });
    case Function::Kind::Min:
      return binary(tile, [](Vector x, Vector y) HWY_ATTR { return minimum(x, y); });
    case Function::Kind::Max:
      return binary(tile, [](Vector x, Vector y) HWY_ATTR { return maximum(x, y); });
    case Function::Kind::PRelu:
      return binary(tile, [](Vector x, Vector y) HWY_ATTR { return by_sign(x, hn::Mul(x, y)); });
    default:
      return with_formula(function, [&](const auto formula) HWY_ATTR { unary(tile, formula); });
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(apply_function);

void apply(Function function, Rows a, Rows b, float* result, size_t rows, size_t columns) {
  if (function.program == nullptr)
    return HWY_DYNAMIC_DISPATCH(apply_function)(function, a, b, result, rows, columns);
  const auto untyped = [](Rows floats) {
    return ElementRows{reinterpret_cast<const std::byte*>(floats.data), floats.row_step, floats.column_step};
  };
  const std::array inputs{untyped(a), untyped(b)};
  function.program->run(std::span(inputs).first(function.program->inputs().size()),
                        reinterpret_cast<std::byte*>(result), rows, columns);
}

}  // namespace graphopt::cpu
#endif
