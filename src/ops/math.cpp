#include <cmath>

#include "ops/elementwise.h"
#include "ops/registry.h"

namespace graphopt::ops {
namespace {

struct Exp : Unary<Exp> {
  static constexpr std::string_view kName = "Exp";
  static double apply(double x) { return std::exp(x); }
};

struct Log : Unary<Log> {
  static constexpr std::string_view kName = "Log";
  static double apply(double x) { return std::log(x); }
};

struct Sqrt : Unary<Sqrt> {
  static constexpr std::string_view kName = "Sqrt";
  static double apply(double x) { return std::sqrt(x); }
};

struct Reciprocal : Unary<Reciprocal> {
  static constexpr std::string_view kName = "Reciprocal";
  static double apply(double x) { return 1 / x; }
};

struct Erf : Unary<Erf> {
  static constexpr std::string_view kName = "Erf";
  static double apply(double x) { return std::erf(x); }
};

struct Sin : Unary<Sin> {
  static constexpr std::string_view kName = "Sin";
  static double apply(double x) { return std::sin(x); }
};

struct Cos : Unary<Cos> {
  static constexpr std::string_view kName = "Cos";
  static double apply(double x) { return std::cos(x); }
};

struct Floor : Unary<Floor> {
  static constexpr std::string_view kName = "Floor";
  static double apply(double x) { return std::floor(x); }
};

struct Ceil : Unary<Ceil> {
  static constexpr std::string_view kName = "Ceil";
  static double apply(double x) { return std::ceil(x); }
};

struct Round : Unary<Round> {
  static constexpr std::string_view kName = "Round";
  static double apply(double x) { return std::nearbyint(x); }
};

struct Neg : Unary<Neg> {
  static constexpr std::string_view kName = "Neg";
  static constexpr ir::Operand kInput = kNumbers;
  template <class T>
  static T apply(T x) {
    return wrapping(x, static_cast<T>(-1), std::multiplies{});
  }
};

struct Abs : Unary<Abs> {
  static constexpr std::string_view kName = "Abs";
  static constexpr ir::Operand kInput = kNumbers;
  template <class T>
  static T apply(T x) {
    return std::signbit(x) ? Neg::apply(x) : x;
  }
};

/// The exponent has a type of its own.
struct Pow : Record<Pow> {
  static constexpr std::string_view kName = "Pow";

  static Signature describe() {
    return {.inputs = {kNumbers, {.types = ir::TypeClass::Numeric}}, .traits = {.elementwise = true}};
  }

  void infer(Inference& inference) const override { infer_broadcast(inference); }

  void compute(Inputs inputs, Outputs outputs) const override {
    const Tensor bases = expanded(inputs[0], outputs[0].shape());
    const Tensor exponents = expanded(inputs[1], outputs[0].shape());
    if (is_integer(bases.type()) && is_integer(exponents.type())) {
      write_elements(outputs[0], powers<int64_t>(bases, exponents));
    } else {
      write_elements(outputs[0], powers<double>(bases, exponents));
    }
  }

  template <class Wide>
  static std::vector<Wide> powers(const Tensor& bases, const Tensor& exponents) {
    std::vector<Wide> values = read_elements<Wide>(bases);
    const std::vector<Wide> counts = read_elements<Wide>(exponents);
    for (size_t i = 0; i < values.size(); ++i) values[i] = power(values[i], counts[i]);
    return values;
  }

  static double power(double base, double exponent) { return std::pow(base, exponent); }

  /// Exact, where a double would lose the low bits.
  static int64_t power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    int64_t result = 1;
    for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1U) {
      if ((bits & 1U) != 0) result = wrapping(result, base, std::multiplies{});
      base = wrapping(base, base, std::multiplies{});
    }
    return result;
  }
};

}  // namespace

void add_math_ops(Registry& registry) {
  registry.add<Exp, Log, Sqrt, Reciprocal, Erf, Sin, Cos, Floor, Ceil, Round, Neg, Abs, Pow>();
}

}  // namespace graphopt::ops
