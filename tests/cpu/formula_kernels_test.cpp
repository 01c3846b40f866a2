#include <cmath>
#include <limits>
#include <numbers>

#include "cpu/backend.h"
#include "cpu/kernel_check.h"
#include "target/tasks.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

using Reals = std::vector<double>;

/// One node on the given tensors, which it calls %a, %b and %c, with the CPU's kernel and with the reference.
struct FormulaRun {
  FormulaRun(const std::string& call, const std::vector<Tensor>& given,
             ir::Exactness exactness = ir::Exactness::None) {
    std::string source;
    for (size_t i = 0; i < given.size(); ++i)
      source += text("input %{}: {}{} ", std::string(1, "abc"[i]), given[i].type(), given[i].shape());
    ir::Graph graph = parse_graph(source + "%y = " + call);
    ir::Node& node = *graph.first();
    node.exactness = exactness;
    std::vector<Tensor> arguments;
    std::vector<const std::byte*> inputs;
    for (const ir::Value* input : node.inputs()) {
      const size_t position = std::ranges::find(graph.inputs(), input) - graph.inputs().begin();
      arguments.push_back(input->constant() ? input->constant()->tensor() : given[position]);
      inputs.push_back(static_cast<const std::byte*>(arguments.back().raw_data()));
    }
    static const auto backend = cpu::make_backend({.threads = 1});
    const target::KernelPtr kernel = backend->lower(node);
    EXPECT_FALSE(kernel->info().is_reference) << source << call;
    actual = Tensor(node.output()->type().element(), node.output()->type().shape());
    const std::array outputs{static_cast<std::byte*>(actual.mutable_raw_data())};
    target::BoundKernel bound = kernel->bind(target::Operands(node)).value();
    target::run_phases(bound, {inputs, outputs, nullptr}, 1);
    expected = ir::evaluate(node.op(), arguments, 1)[0];
  }

  /// The largest error in ulp. An infinity, a NaN and a zero's sign must be the reference's. Results below
  /// `floor` are judged by the ulp there.
  double ulps(double floor = 0) const {
    if (!is_floating(expected.type())) return identical(actual, expected) ? 0 : INFINITY;
    const bool is_float = expected.type() == ElementType::Float32;
    const int digits = is_float ? std::numeric_limits<float>::digits : std::numeric_limits<double>::digits;
    floor =
        std::max(floor, is_float ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min());
    const Reals found = read_elements<double>(actual);
    const Reals wanted = read_elements<double>(expected);
    double worst = 0;
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (std::isnan(wanted[i]) && std::isnan(found[i])) continue;
      if (found[i] == wanted[i] && std::signbit(found[i]) == std::signbit(wanted[i])) continue;
      if (!std::isfinite(wanted[i]) || !std::isfinite(found[i]) || found[i] == wanted[i]) {
        ADD_FAILURE() << text("element {} is {}, not {}", i, found[i], wanted[i]);
        return INFINITY;
      }
      const double ulp = std::ldexp(1, std::ilogb(std::max(std::abs(wanted[i]), floor)) + 1 - digits);
      worst = std::max(worst, std::abs(found[i] - wanted[i]) / ulp);
    }
    return worst;
  }

  Tensor actual;
  Tensor expected;
};

class FormulaKernels : public KernelTest {
 protected:
  static constexpr std::array kRealTypes{ElementType::Float32, ElementType::Float64};

  static Tensor row_of(ElementType type, const Reals& numbers) {
    return make_tensor(type, {std::ssize(numbers)}, numbers);
  }

  static Tensor column_of(ElementType type, const Reals& numbers) {
    return make_tensor(type, {std::ssize(numbers), 1}, numbers);
  }

  static Reals with_negatives(Reals numbers) {
    for (size_t i = numbers.size(); i-- > 0;) numbers.push_back(-numbers[i]);
    return numbers;
  }

  static Reals awkward_reals() {
    return with_negatives(
        {NAN, INFINITY, 0, 1, 0.5, 1.5, 2, 2.5, 3, 7, 0.1, 1e-42, 1e-310, 1e-20, 8388609, 3e38});
  }

  /// Of every magnitude, and many where the functions bend, overflow or cross zero.
  static Reals sweep(ElementType type) {
    Reals numbers = awkward_reals();
    const double reach = type == ElementType::Float32 ? 150 : 1075;
    for (int i = 0; i < 1000; ++i) {
      const double t = std::fmod(i * std::numbers::phi, 1);
      numbers.insert(numbers.end(), {std::exp2(reach * (2 * t - 1)), std::exp2(40 * t - 10), t, 5 * t,
                                     110 * t, 700 + 50 * t, 1 + std::exp2(-24 * t), 1 - std::exp2(-24 * t),
                                     std::round(std::exp2(20 * t)) * std::numbers::pi / 2});
    }
    return with_negatives(numbers);
  }
};

TEST_F(FormulaKernels, FunctionsKeepTheirErrorBoundsOverTheWholeRange) {
  const std::vector<std::pair<std::string, double>> bounds{
      {"Floor", 0},    {"Ceil", 0},    {"Round", 0}, {"Sign", 0}, {"ThresholdedRelu", 0},
      {"Shrink", 0},   {"Log", 2},     {"Sin", 3},   {"Cos", 3},  {"Tan", 5},
      {"Asin", 2},     {"Acos", 2},    {"Atan", 3},  {"Sinh", 4}, {"Cosh", 2},
      {"Asinh", 3},    {"Acosh", 3},   {"Atanh", 3}, {"Selu", 5}, {"Celu", 4},
      {"Softsign", 1}, {"Softplus", 4}};
  on_each_instruction_set([&] {
    for (const ElementType type : kRealTypes) {
      const Tensor x = row_of(type, sweep(type));
      for (const auto& [op, bound] : bounds)
        EXPECT_LE(FormulaRun(op + "(%a)", {x}).ulps(), bound) << op << text(" {}", type);
      // Far below zero, a subnormal e^x is multiplied by up to 750.
      EXPECT_LE(FormulaRun("Mish(%a)", {x}).ulps(type == ElementType::Float32 ? 1e-35 : 1e-304), 8);
    }
    const Tensor x = row_of(ElementType::Float64, sweep(ElementType::Float64));
    for (const std::string op : {"Exp", "Tanh", "Sigmoid", "Elu", "Erf"})
      EXPECT_LE(FormulaRun(op + "(%a)", {x}).ulps(), 4) << op;
  });
}

TEST_F(FormulaKernels, Float32HasQuickerFormsOfExpTanhAndErf) {
  on_each_instruction_set([&] {
    const Tensor x = row_of(ElementType::Float32, sweep(ElementType::Float32));
    EXPECT_LE(FormulaRun("Exp(%a)", {x}).ulps(), 2);
    EXPECT_LE(FormulaRun("Pow(float32[]{10000}, %a)", {x}).ulps(), 1);
    for (const std::string op : {"Tanh", "Erf"}) {
      EXPECT_LE(FormulaRun(op + "(%a)", {x}).ulps(), 8) << op;
      EXPECT_EQ(FormulaRun(op + "(%a)", {row_of(x.type(), with_negatives({0, 10, 1e30, INFINITY}))}).ulps(),
                0);
    }
    // A logarithm of 1 - tanh(x) would be infinite too soon.
    const Tensor tail = row_of(x.type(), {7.5, 7.9, 8, 8.2});
    const FormulaRun exact("Tanh(%a)", {tail}, ir::Exactness::Full);
    EXPECT_LE(exact.ulps(), 4);  // The formula's bound.
    EXPECT_LT(std::ranges::max(read_elements<double>(exact.actual)), 1);
  });
}

TEST_F(FormulaKernels, SmallIntegersAreDividedExactlyAsFloats) {
  using enum ElementType;
  on_each_instruction_set([&] {
    for (const ElementType type : {Int32, Int64, UInt32, UInt64}) {
      // Whole vectors on either side of the bound, with quotients just short of a whole number.
      for (const int bits : {10, 20, 21, 22, 23, 25, 49, 50, 51, 52, 54}) {
        std::vector<int64_t> dividends;
        for (int64_t below = 1; below <= 32; ++below) dividends.push_back((int64_t{1} << bits) - below);
        for (size_t i = 0; i < 32; ++i) dividends.push_back(-dividends[i]);
        const std::vector<int64_t> divisors{1, -1, 3, -3, 7, 80, dividends[1], dividends[33]};
        const std::vector operands{make_tensor(type, {64}, dividends), make_tensor(type, {8, 1}, divisors)};
        for (const char* call : {"Div(%a, %b)", "Mod(%a, %b)", "Mod(%a, %b) {fmod=1}"})
          EXPECT_EQ(FormulaRun(call, operands).ulps(), 0) << text("{} {} {}", call, type, bits);
      }
    }
  });
}

TEST_F(FormulaKernels, PowHasTheSpecialCasesOfTheCLibrary) {
  on_each_instruction_set([&] {
    for (const ElementType type : kRealTypes) {
      const Tensor bases = column_of(type, awkward_reals());
      for (const ElementType exponents :
           {ElementType::Float32, ElementType::Float64, ElementType::Int32, ElementType::Int64})
        EXPECT_LE(FormulaRun("Pow(%a, %b)", {bases, row_of(exponents, awkward_reals())}).ulps(), 1);
      const Tensor x = row_of(type, sweep(type));
      for (const double exponent : {0.0, 1.0, -1.0, 0.5, -0.5, 1.5, -2.0, 4.0, 2.2, -7.5, 8.0, 9.0}) {
        EXPECT_LE(FormulaRun(text("Pow(%a, {}[]{{{}}})", type, exponent), {x}).ulps(),
                  exponent == 2.2 || exponent == 9 ? 1 : 1 + 2 * std::abs(exponent))
            << exponent;
      }
    }
    for (const ElementType type : {ElementType::Int32, ElementType::Int64}) {
      const Tensor bases = column_of(type, with_negatives({0, 1, 2, 3, 46341}));
      for (const ElementType exponents : {ElementType::Float32, ElementType::Int32, ElementType::Int64})
        EXPECT_EQ(
            FormulaRun("Pow(%a, %b)", {bases, row_of(exponents, with_negatives({0, 0.5, 1, 2, 21}))}).ulps(),
            0);
      EXPECT_EQ(FormulaRun("Pow(%a, int64[]{3})", {bases}).ulps(), 0);
    }
  });
}

TEST_F(FormulaKernels, RealArithmeticIsExact) {
  on_each_instruction_set([&] {
    for (const ElementType type : kRealTypes) {
      Reals numbers = awkward_reals();
      for (int i = 1; i < 40; ++i) numbers.push_back(i * 0.1);
      const std::vector operands{column_of(type, numbers), row_of(type, numbers)};
      for (const std::string op : {"Add", "Sub", "Mul", "Div", "Min", "Max", "PRelu", "Mod", "Equal", "Less",
                                   "LessOrEqual", "Greater", "GreaterOrEqual"})
        EXPECT_EQ(FormulaRun(op + "(%a, %b)", operands).ulps(), 0) << op;
      for (const char* call :
           {"Mod(%a, %b) {fmod=1}", "IsNaN(%a)", "IsInf(%a)", "IsInf(%a) {detect_negative=0}",
            "IsInf(%a) {detect_negative=0, detect_positive=0}", "Neg(%a)", "Abs(%a)", "Relu(%a)"})
        EXPECT_EQ(FormulaRun(call, operands).ulps(), 0) << call;
      for (const double low : {-1.0, 3.0, std::nan("")}) {
        EXPECT_EQ(FormulaRun("Clip(%a, %b, %c)", {operands[0], make_scalar(type, low), make_scalar(type, 2)})
                      .ulps(),
                  0);
      }
    }
  });
}

TEST_F(FormulaKernels, IntegersOfEveryWidthWrapAround) {
  using enum ElementType;
  on_each_instruction_set([&] {
    for (const ElementType type : {Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64}) {
      const uint64_t top = uint64_t{1} << (bit_width(type) - 1);
      std::vector<uint64_t> numbers{1, 2, 3, 7, 8, 15, 31, 32, 63, 64, top, top - 1, top / 3, top / 1000 + 5};
      for (size_t i = numbers.size(); i-- > 0;) numbers.push_back(-numbers[i]);
      const Tensor b = make_tensor(type, {std::ssize(numbers)}, numbers);
      numbers.push_back(0);
      const Tensor a = make_tensor(type, {std::ssize(numbers), 1}, numbers);
      for (const std::string op : {"Add", "Sub", "Mul", "Div", "Min", "Max", "PRelu", "Mod", "Equal", "Less",
                                   "GreaterOrEqual", "BitwiseAnd", "BitwiseOr", "BitwiseXor"})
        EXPECT_EQ(FormulaRun(op + "(%a, %b)", {a, b}).ulps(), 0) << text("{} {}", op, type);
      for (const char* call :
           {"Mod(%a, %b) {fmod=1}", "Neg(%a)", "Abs(%a)", "Sign(%a)", "Relu(%a)", "BitwiseNot(%a)",
            "Shrink(%a) {bias=1.5, lambd=2.5}", "Shrink(%a) {bias=-200, lambd=300}"})
        EXPECT_EQ(FormulaRun(call, {a, b}).ulps(), 0) << text("{} {}", call, type);
      EXPECT_THROW(FormulaRun("Div(%b, %a)", {a, b}), Error);
      EXPECT_THROW(FormulaRun("Mod(%b, %a)", {a, b}), Error);
      if (is_signed_integer(type)) continue;
      for (const char* direction : {"LEFT", "RIGHT"})
        EXPECT_EQ(FormulaRun(text(R"(BitShift(%b, %a) {{direction="{}"}})", direction), {a, b}).ulps(), 0);
    }
  });
}

TEST_F(FormulaKernels, AnyByteButZeroIsTrue) {
  const auto bools = [](const Shape& shape) {
    Tensor tensor(ElementType::Bool, shape);
    std::ranges::copy(std::array<uint8_t, 4>{0, 1, 2, 128}, static_cast<uint8_t*>(tensor.mutable_raw_data()));
    return tensor;
  };
  on_each_instruction_set([&] {
    for (const char* call :
         {"And(%a, %b)", "Or(%a, %b)", "Xor(%a, %b)", "Equal(%a, %b)", "Less(%a, %b)", "LessOrEqual(%a, %b)",
          "Not(%a)", "Where(%a, int64[]{-1}, int64[2]{4,5})", "Where(%b, float32[]{1}, float32[]{-0})"})
      EXPECT_EQ(FormulaRun(call, {bools({4, 1}), bools({4})}).ulps(), 0) << call;
  });
}

TEST_F(FormulaKernels, WhereExactnessDecidesFunctionsRoundAsTheReferenceDoes) {
  Reals numbers{0, 0.5, 0.25};
  for (int i = 1; i <= 300; ++i) numbers.push_back(i);
  on_each_instruction_set([&] {
    for (const ElementType type : kRealTypes) {
      for (const char* call :
           {"Log(%a)", "Sin(%a)", "Cos(%a)", "Atan(%a)", "Pow(%a, float32[]{-2})", "Pow(%a, float32[]{1.5})"})
        EXPECT_EQ(FormulaRun(call, {row_of(type, numbers)}, ir::Exactness::Full).ulps(), 0) << call;
    }
  });
}

TEST_F(FormulaKernels, EveryTailLength) {
  on_each_instruction_set([&] {
    for (int length = 1; length <= 67; length += length < 18 ? 1 : 7) {
      EXPECT_EQ(check(text("input %a: float32[{}] %y = Softplus(%a)", length)), 1);
      EXPECT_EQ(check(text("input %a: int64[2,{0}] input %b: int64[{0}] %y = Less(%a, %b)", length)), 1);
      EXPECT_EQ(
          check(text("input %c: bool[{}] input %a: int16[3,1] %y = Where(%c, %a, int16[]{{7}})", length)), 1);
    }
  });
}

TEST_F(FormulaKernels, BroadcastAcrossBlocksAndLayouts) {
  for (const char* operand : {"[1,32,13,11]", "[32,1,1]", "[1,1,13,11]", "[]"}) {
    EXPECT_EQ(
        check(text("input %a: float32[1,32,13,11] input %b: float32{} %y = Sin(%a) -> Mul(_, %b) -> Selu(_)",
                   operand)),
        kAllLayouts);
    EXPECT_EQ(
        check(text(
            "input %a: float64[1,32,13,11] input %b: float64{} %y = Sub(%b, %a) -> Tanh(_) -> Mul(_, %a)",
            operand)),
        1);
  }
  const std::string image = "input %a: float32[2,16,9,7] ";
  EXPECT_EQ(check(image + "input %b: float32[] input %c: float32[1] %y = Clip(%a, %b, %c)"), kAllLayouts);
  EXPECT_EQ(check(image + "input %c: bool[9,7] %y = Where(%c, %a, float32[]{-3})"), kAllLayouts);
  EXPECT_EQ(check(image + "%y = Exp(%a) -> Pow(_, %a) -> Pow(float32[]{0.5}, _)"), kAllLayouts);
  for (const char* type : {"float32", "int32", "uint8"}) {
    EXPECT_GE(check(text("input %a: {0}[70,3,1,4,2] input %b: {0}[70,1,3,1,2] %y = Sub(%a, %b)", type)), 1);
    EXPECT_GE(check(text("input %a: {0}[45,1,2] input %b: {0}[1,70,2] %y = Sub(%a, %b)", type)), 1);
    EXPECT_GE(check(text("input %a: {0}[3,1] input %b: {0}[4203] %y = Sub(%a, %b)", type)), 1);
    for (const char* operand : {"[3]", "[500,1]", "[3,1,3]"})
      EXPECT_GE(check(text("input %a: {0}[3,500,3] input %b: {0}{1} %y = Sub(%a, %b)", type, operand)), 1);
  }
}

TEST_F(FormulaKernels, AreEpiloguesOfConvolutionsAndGemms) {
  on_each_instruction_set([&] {
    for (const char* steps : {"Mish(_)", "Softplus(_)", "Selu(_) -> Add(_, %r) -> Sin(_)"}) {
      for (const int filters : {5, 16}) {
        const std::string conv = text(
            "input %x: float32[1,16,7,9] input %r: float32[1,{0},7,9] "
            "%y = Conv(%x, float32[{0},16,3,3]{{...}}) {{pads=[1,1,1,1]}} -> {1}",
            filters, steps);
        for (const cpu::KernelDef* kernel : {&cpu::kImplicitGemm, &cpu::kOneDnnConv})
          EXPECT_GE(check(*kernel, conv), 1);
        check(cpu::kWinograd2x2, conv);
      }
      EXPECT_EQ(check(cpu::kImplicitGemm, text("input %x: float32[13,8] input %r: float32[13,21] "
                                               "%y = MatMul(%x, float32[8,21]{{...}}) -> {}",
                                               steps)),
                1);
    }
  });
}

}  // namespace
}  // namespace graphopt::test
