// Highway includes this once for each target, hence a guard that toggles.
#if defined(GRAPHOPT_CPU_FORMULA_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHOPT_CPU_FORMULA_LOOPS_INL_H
#undef GRAPHOPT_CPU_FORMULA_LOOPS_INL_H
#else
#define GRAPHOPT_CPU_FORMULA_LOOPS_INL_H
#endif

#include <utility>

#include "cpu/microkernels/common/bools-inl.h"
#include "cpu/microkernels/common/math-inl.h"
#include "cpu/microkernels/formula/primitives.h"
#include "ops/elementwise/interpreter.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {

using ops::Primitive;

template <class T>
using VectorOf = hn::Vec<hn::ScalableTag<T>>;

/// A vector of V's type that is full of one number.
template <class V>
HWY_INLINE V full(double number) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(number));
}

/// Reads a stream, one vector of the tag D at a time.
template <class D>
struct Cursor {
  explicit Cursor(ElementStream stream)
      : at(reinterpret_cast<const hn::TFromD<D>*>(stream.data)), step(stream.step * hn::MaxLanes(D())) {}

  HWY_INLINE hn::Vec<D> next() { return hn::LoadU(D(), std::exchange(at, at + step)); }

  const hn::TFromD<D>* at;
  size_t step;
};

template <size_t kStep, class Operation, class... Cursors>
HWY_INLINE void stream_through(std::byte* result, size_t count, Cursors... cursors) {
  HWY_UNROLL(2)
  for (size_t i = 0; i < count; i += kStep) {
    const auto value = Operation()(cursors.next()...);
    using D = hn::DFromV<std::remove_const_t<decltype(value)>>;
    hn::StoreU(value, D(), reinterpret_cast<hn::TFromD<D>*>(result) + i);
  }
}

template <class Lane, class Operation, class Indices, class... Operands>
struct VectorLoop;

template <class Lane, class Operation, size_t... kIndices, class... Operands>
struct VectorLoop<Lane, Operation, std::index_sequence<kIndices...>, Operands...> {
  using D = hn::ScalableTag<Lane>;
  static void run(const PrimitiveCall& call) {
    stream_through<hn::MaxLanes(D()), Operation>(call.result, call.count,
                                                 Cursor<hn::Rebind<Operands, D>>(call.operands[kIndices])...);
  }
};

/// The loop of a lambda without captures on vectors of `Operands`. `Lane` is the widest type in it.
template <class Lane, class... Operands, class Operation>
PrimitiveLoop loop_of(Operation /*operation*/, double fma_cycles = 2) {
  return {VectorLoop<Lane, Operation, std::index_sequence_for<Operands...>, Operands...>::run,
          hn::MaxLanes(hn::ScalableTag<Lane>()), fma_cycles};
}

template <class T, class Comparison>
HWY_FLATTEN void compare_streams(const PrimitiveCall& call) {
  Cursor<hn::ScalableTag<T>> a(call.operands[0]);
  Cursor<hn::ScalableTag<T>> b(call.operands[1]);
  store_bools<T>([&]() HWY_ATTR { return Comparison()(a.next(), b.next()); }, call.result, call.count);
}

/// The loop of a lambda that gives a mask for two vectors of T. It stores bools, a whole vector at a time.
template <class T, class Comparison>
PrimitiveLoop comparison_loop(Comparison /*comparison*/) {
  return {compare_streams<T, Comparison>, hn::MaxLanes(hn::ScalableTag<uint8_t>()), 2 * sizeof(T)};
}

template <class V>
HWY_NOINLINE V replace_by_reference(V results, V is_right, Primitive primitive, V a, V b) {
  using T = hn::TFromV<V>;
  constexpr hn::DFromV<V> kTag;
  std::array<std::array<T, hn::MaxLanes(kTag)>, 4> lanes;
  auto& [ys, flags, as, bs] = lanes;
  hn::StoreU(results, kTag, ys.data());
  hn::StoreU(is_right, kTag, flags.data());
  hn::StoreU(a, kTag, as.data());
  hn::StoreU(b, kTag, bs.data());
  const ops::Meaning<double> meaning = ops::meaning_of<double>(primitive);
  for (size_t i = 0; i < ys.size(); ++i) {
    if (flags[i] == 0) ys[i] = static_cast<T>(meaning(as[i], bs[i]));
  }
  return hn::LoadU(kTag, ys.data());
}

/// Keeps the results where they are right. The other lanes, which must be rare, get the reference's.
template <class V, class Mask>
HWY_INLINE V or_reference(V results, Mask is_right, Primitive primitive, V a, V b) {
  if (HWY_LIKELY(hn::AllTrue(hn::DFromV<V>(), is_right))) return results;
  return replace_by_reference(results, hn::IfThenElseZero(is_right, full<V>(1)), primitive, a, b);
}

}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
