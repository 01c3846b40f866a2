#include "ops/elementwise/math.h"

#include "ops/registry.h"

namespace graphopt::ops {
namespace {

struct Sin : Unary<Sin> {
  static constexpr std::string_view kName = "Sin";
  static Term formula(Term x) { return sin(x); }
};

struct Cos : Unary<Cos> {
  static constexpr std::string_view kName = "Cos";
  static Term formula(Term x) { return cos(x); }
};

struct Tan : Unary<Tan> {
  static constexpr std::string_view kName = "Tan";
  static Term formula(Term x) { return tan(x); }
};

struct Asin : Unary<Asin> {
  static constexpr std::string_view kName = "Asin";
  static constexpr ir::Operand kInput = kReals.decisive();
  static Term formula(Term x) { return asin(x); }
};

struct Acos : Unary<Acos> {
  static constexpr std::string_view kName = "Acos";
  static constexpr ir::Operand kInput = kReals.decisive();
  static Term formula(Term x) { return acos(x); }
};

struct Atan : Unary<Atan> {
  static constexpr std::string_view kName = "Atan";
  static Term formula(Term x) { return atan(x); }
};

struct Sinh : Unary<Sinh> {
  static constexpr std::string_view kName = "Sinh";
  static Term formula(Term x) { return sinh(x); }
};

struct Cosh : Unary<Cosh> {
  static constexpr std::string_view kName = "Cosh";
  static Term formula(Term x) { return cosh(x); }
};

struct Asinh : Unary<Asinh> {
  static constexpr std::string_view kName = "Asinh";
  static Term formula(Term x) { return asinh(x); }
};

struct Acosh : Unary<Acosh> {
  static constexpr std::string_view kName = "Acosh";
  static constexpr ir::Operand kInput = kReals.decisive();
  static Term formula(Term x) { return acosh(x); }
};

struct Atanh : Unary<Atanh> {
  static constexpr std::string_view kName = "Atanh";
  static constexpr ir::Operand kInput = kReals.decisive();
  static Term formula(Term x) { return atanh(x); }
};

struct Floor : Unary<Floor> {
  static constexpr std::string_view kName = "Floor";
  static constexpr ir::Operand kInput = kReals.decisive();
  static Term formula(Term x) { return floor(x); }
};

struct Ceil : Unary<Ceil> {
  static constexpr std::string_view kName = "Ceil";
  static constexpr ir::Operand kInput = kReals.decisive();
  static Term formula(Term x) { return ceil(x); }
};

struct Round : Unary<Round> {
  static constexpr std::string_view kName = "Round";
  static constexpr ir::Operand kInput = kReals.decisive();
  static Term formula(Term x) { return rint(x); }
};

struct Sign : Unary<Sign> {
  static constexpr std::string_view kName = "Sign";
  static constexpr ir::Operand kInput = kNumbers.decisive();
  static Term formula(Term x) {
    if (x.is_real()) return select(x > 0, 1, select(x < 0, -1, x));
    return is_signed_integer(x.type()) ? clamp(x, -1, 1) : min(x, 1);
  }
};

/// The remainder has the divisor's sign, or with `fmod` the dividend's.
struct Mod : Binary<Mod> {
  static constexpr std::string_view kName = "Mod";
  static constexpr ir::Operand kInput = kNumbers.decisive();
  bool fmod = false;
  Fields fields() { return {{"fmod", fmod}}; }

  Term formula(Term a, Term b) const {
    if (fmod || is_unsigned_integer(a.type())) return a % b;
    if (!a.is_real()) return modulo(a, b);
    const Term rest = a % b;
    const Term moved = rest + b;
    return select(b < 0, select(rest > 0, moved, rest), select(rest < 0, moved, rest));
  }
};

}  // namespace

Term Pow::trace(Terms inputs) const {
  const Term base = inputs[0];
  const Term exponent = inputs[1];
  const auto power_in = [&](ElementType type) {
    return pow(base.as(type), exponent.as(type)).as(base.type());
  };
  if (!base.is_real()) return power_in(exponent.is_real() ? ElementType::Float64 : ElementType::Int64);
  if (exponent.is_real())
    return power_in(exponent.type() == ElementType::Float64 ? exponent.type() : base.type());
  // A float cannot tell whether a large integer is odd.
  return copysign(pow(abs(base), exponent.as(base.type())), select((exponent & 1) != 0, base, 1));
}

void add_math_ops(Registry& registry) {
  registry.add<Exp, Log, Sqrt, Reciprocal, Erf, Sin, Cos, Floor, Ceil, Round, Neg, Abs, Pow, Sign, Mod, Tan,
               Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh>();
}

}  // namespace graphopt::ops
