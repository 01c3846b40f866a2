#include <algorithm>
#include <functional>

#include "ops/elementwise.h"
#include "ops/registry.h"

namespace graphopt::ops {
namespace {

template <class Self, class Relation>
struct Comparison : Binary<Self> {
  static constexpr ir::Operand kInput = kData;
  static bool apply(auto a, auto b) { return Relation{}(a, b); }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Bool;
  }
};

template <class Self, class Relation>
struct Connective : Comparison<Self, Relation> {
  static constexpr ir::Operand kInput{.is_data = true, .types = ir::TypeClass::Bool};
  static constexpr bool kCommutative = true;
};

struct Equal : Comparison<Equal, std::equal_to<>> {
  static constexpr std::string_view kName = "Equal";
};

struct Less : Comparison<Less, std::less<>> {
  static constexpr std::string_view kName = "Less";
};

struct LessOrEqual : Comparison<LessOrEqual, std::less_equal<>> {
  static constexpr std::string_view kName = "LessOrEqual";
};

struct Greater : Comparison<Greater, std::greater<>> {
  static constexpr std::string_view kName = "Greater";
};

struct GreaterOrEqual : Comparison<GreaterOrEqual, std::greater_equal<>> {
  static constexpr std::string_view kName = "GreaterOrEqual";
};

struct And : Connective<And, std::logical_and<>> {
  static constexpr std::string_view kName = "And";
};

struct Or : Connective<Or, std::logical_or<>> {
  static constexpr std::string_view kName = "Or";
};

struct Xor : Connective<Xor, std::not_equal_to<>> {
  static constexpr std::string_view kName = "Xor";
};

struct Not : Unary<Not> {
  static constexpr std::string_view kName = "Not";
  static constexpr ir::Operand kInput = And::kInput;
  template <class T>
  static T apply(T x) {
    return x == 0 ? 1 : 0;
  }
};

struct Where : Record<Where> {
  static constexpr std::string_view kName = "Where";

  static Signature describe() {
    return {.inputs = {kCondition, kData, kData}, .traits = {.elementwise = true}};
  }

  void infer(Inference& inference) const override { infer_broadcast(inference); }

  void compute(Inputs inputs, Outputs outputs) const override {
    const Shape& shape = outputs[0].shape();
    const auto conditions = read_elements<int64_t>(expanded(inputs[0], shape));
    const Tensor chosen = expanded(inputs[1], shape);
    const Tensor otherwise = expanded(inputs[2], shape);
    const size_t width = bit_width(chosen.type()) / 8;
    auto* result = static_cast<std::byte*>(outputs[0].mutable_raw_data());
    for (size_t i = 0; i < conditions.size(); ++i) {
      const auto* source =
          static_cast<const std::byte*>((conditions[i] != 0 ? chosen : otherwise).raw_data());
      std::copy_n(source + i * width, width, result + i * width);
    }
  }
};

}  // namespace

void add_logic_ops(Registry& registry) {
  registry.add<Equal, Less, LessOrEqual, Greater, GreaterOrEqual, And, Or, Xor, Not, Where>();
}

}  // namespace graphopt::ops
