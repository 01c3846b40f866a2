#include "ops/elementwise/math.h"

#include "ops/elementwise/arithmetic.h"
#include "ops/registry.h"

namespace graphopt::ops {
namespace {

struct Log : Unary<Log> {
  static constexpr std::string_view kName = "Log";
  static constexpr ir::Operand kInput = kReals.decisive();
  static double apply(double x) { return std::log(x); }
};

struct Sin : Unary<Sin> {
  static constexpr std::string_view kName = "Sin";
  static double apply(double x) { return std::sin(x); }
};

struct Cos : Unary<Cos> {
  static constexpr std::string_view kName = "Cos";
  static double apply(double x) { return std::cos(x); }
};

struct Tan : Unary<Tan> {
  static constexpr std::string_view kName = "Tan";
  static double apply(double x) { return std::tan(x); }
};

struct Asin : Unary<Asin> {
  static constexpr std::string_view kName = "Asin";
  static constexpr ir::Operand kInput = kReals.decisive();
  static double apply(double x) { return std::asin(x); }
};

struct Acos : Unary<Acos> {
  static constexpr std::string_view kName = "Acos";
  static constexpr ir::Operand kInput = kReals.decisive();
  static double apply(double x) { return std::acos(x); }
};

struct Atan : Unary<Atan> {
  static constexpr std::string_view kName = "Atan";
  static double apply(double x) { return std::atan(x); }
};

struct Sinh : Unary<Sinh> {
  static constexpr std::string_view kName = "Sinh";
  static double apply(double x) { return std::sinh(x); }
};

struct Cosh : Unary<Cosh> {
  static constexpr std::string_view kName = "Cosh";
  static double apply(double x) { return std::cosh(x); }
};

struct Asinh : Unary<Asinh> {
  static constexpr std::string_view kName = "Asinh";
  static double apply(double x) { return std::asinh(x); }
};

struct Acosh : Unary<Acosh> {
  static constexpr std::string_view kName = "Acosh";
  static constexpr ir::Operand kInput = kReals.decisive();
  static double apply(double x) { return std::acosh(x); }
};

struct Atanh : Unary<Atanh> {
  static constexpr std::string_view kName = "Atanh";
  static constexpr ir::Operand kInput = kReals.decisive();
  static double apply(double x) { return std::atanh(x); }
};

struct Floor : Unary<Floor> {
  static constexpr std::string_view kName = "Floor";
  static constexpr ir::Operand kInput = kReals.decisive();
  static double apply(double x) { return std::floor(x); }
};

struct Ceil : Unary<Ceil> {
  static constexpr std::string_view kName = "Ceil";
  static constexpr ir::Operand kInput = kReals.decisive();
  static double apply(double x) { return std::ceil(x); }
};

struct Round : Unary<Round> {
  static constexpr std::string_view kName = "Round";
  static constexpr ir::Operand kInput = kReals.decisive();
  static double apply(double x) { return std::nearbyint(x); }
};

struct Sign : Unary<Sign> {
  static constexpr std::string_view kName = "Sign";
  static constexpr ir::Operand kInput = kNumbers.decisive();
  template <class T>
  static T apply(T x) {
    return x > 0 ? 1 : x == 0 || std::isnan(x) ? x : static_cast<T>(-1);
  }
};

/// The remainder has the divisor's sign, or with `fmod` the dividend's.
struct Mod : Binary<Mod> {
  static constexpr std::string_view kName = "Mod";
  static constexpr ir::Operand kInput = kNumbers.decisive();
  bool fmod = false;
  Fields fields() { return {{"fmod", fmod}}; }

  template <class T>
  T apply(T a, T b) const {
    T rest;
    if constexpr (std::is_integral_v<T>) {
      rest = Sub::apply(a, Mul::apply(Div::apply(a, b), b));
    } else {
      rest = std::fmod(a, b);
    }
    return !fmod && rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
  }
};

double power(double base, double exponent) { return std::pow(base, exponent); }

/// Exact, where a double would lose the low bits.
int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1U) {
    if ((bits & 1U) != 0) result = wrapping(result, base, std::multiplies{});
    base = wrapping(base, base, std::multiplies{});
  }
  return result;
}

template <class Wide>
std::vector<Wide> powers(const Tensor& bases, const Tensor& exponents) {
  std::vector<Wide> values = read_elements<Wide>(bases);
  const std::vector<Wide> counts = read_elements<Wide>(exponents);
  for (size_t i = 0; i < values.size(); ++i) values[i] = power(values[i], counts[i]);
  return values;
}

}  // namespace

void Pow::compute(Inputs inputs, Outputs outputs) const {
  const Tensor bases = expanded(inputs[0], outputs[0].shape());
  const Tensor exponents = expanded(inputs[1], outputs[0].shape());
  if (is_integer(bases.type()) && is_integer(exponents.type())) {
    write_elements(outputs[0], powers<int64_t>(bases, exponents));
  } else {
    write_elements(outputs[0], powers<double>(bases, exponents));
  }
}

void add_math_ops(Registry& registry) {
  registry.add<Exp, Log, Sqrt, Reciprocal, Erf, Sin, Cos, Floor, Ceil, Round, Neg, Abs, Pow, Sign, Mod, Tan,
               Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh>();
}

}  // namespace graphopt::ops
