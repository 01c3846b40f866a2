#include <algorithm>
#include <array>
#include <functional>

#include "ops/data_movement/identity.h"
#include "ops/elementwise/elementwise.h"
#include "ops/registry.h"

namespace graphopt::ops {
namespace {

template <class Self, class Operation>
struct Bitwise : Binary<Self> {
  static constexpr ir::Operand kInput = kIntegers;
  static constexpr Traits kTraits{.commutative = true};
  static Term formula(Term a, Term b) { return Operation{}(a, b); }
};

struct BitwiseAnd : Bitwise<BitwiseAnd, std::bit_and<>> {
  static constexpr std::string_view kName = "BitwiseAnd";
};

struct BitwiseOr : Bitwise<BitwiseOr, std::bit_or<>> {
  static constexpr std::string_view kName = "BitwiseOr";
};

struct BitwiseXor : Bitwise<BitwiseXor, std::bit_xor<>> {
  static constexpr std::string_view kName = "BitwiseXor";
};

struct BitwiseNot : Unary<BitwiseNot> {
  static constexpr std::string_view kName = "BitwiseNot";
  static constexpr ir::Operand kInput = kIntegers;
  static Term formula(Term x) { return x ^ -1; }
};

/// A shift by the type's width or more gives zero.
struct BitShift : Binary<BitShift> {
  static constexpr std::string_view kName = "BitShift";
  static constexpr ir::Operand kInput = kIntegers;
  enum class Direction : uint8_t { Left, Right };
  static constexpr std::array<std::string_view, 2> kDirections{"LEFT", "RIGHT"};
  Direction direction = Direction::Left;

  Fields fields() { return {{"direction", direction, kDirections}}; }
  void infer(Inference& inference) const override {
    using enum ElementType;
    if (std::ranges::count(std::array{UInt8, UInt16, UInt32, UInt64}, inference.element(0)) == 0)
      inference.reject("it shifts unsigned integers alone");
    infer_broadcast(inference);
  }
  Term formula(Term x, Term count) const { return direction == Direction::Left ? x << count : x >> count; }
};

struct BitCast : Copying<BitCast> {
  static constexpr std::string_view kName = "BitCast";
  ElementType to = ElementType::Undefined;

  Fields fields() { return {{"to", to}}; }
  static Signature describe() { return {.inputs = {kData}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override { return to; }

  void infer(Inference& inference) const override {
    const ElementType from = inference.element(0);
    if (from == ElementType::String || to == ElementType::String || bit_width(from) != bit_width(to))
      inference.reject("the bits of {} cannot be taken as {}", from, to);
    inference.set_dims(inference.dims(0));
  }
};

}  // namespace

void add_bit_ops(Registry& registry) {
  registry.add<BitwiseAnd, BitwiseOr, BitwiseXor, BitwiseNot, BitShift, BitCast>();
}

}  // namespace graphopt::ops
