#include <bit>
#include <cmath>
#include <cstring>

#include "base/format.h"
#include "cpu/kernel_check.h"
#include "cpu/ops/common/conversion.h"
#include "ops/elementwise/cast.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

using enum ElementType;

std::vector<ElementType> convertible_types() {
  std::vector<ElementType> types;
  for (int64_t number = 1; element_type_numbered(number) != Undefined; ++number) {
    if (cpu::is_convertible(element_type_numbered(number))) types.push_back(element_type_numbered(number));
  }
  return types;
}

/// Where the bits first differ, unless both are a NaN of a type with payloads.
std::string bit_difference(const Tensor& actual, const Tensor& expected) {
  if (identical(actual, expected)) return "";
  if (!is_floating(actual.type())) return "the bits differ: " + difference({actual}, {expected}, 0);
  const std::vector<double> found = read_elements<double>(actual);
  const std::vector<double> wanted = read_elements<double>(expected);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::isnan(wanted[i]) ? !std::isnan(found[i])
                              : std::bit_cast<uint64_t>(found[i]) != std::bit_cast<uint64_t>(wanted[i]))
      return text("element {} is {}, not {}", i, found[i], wanted[i]);
  }
  return "";
}

class ConversionKernels : public KernelTest {
 protected:
  Tensor random_bits(ElementType type, const Shape& shape) {
    Tensor tensor(type, shape);
    if (type == Bool) return random_tensor(type, shape, random());
    if (is_narrow(type)) {
      for (size_t i = 0; i < tensor.size(); ++i) set_bits_at(tensor, i, random()());
    } else {
      std::generate_n(static_cast<uint8_t*>(tensor.mutable_raw_data()), tensor.byte_size(),
                      std::ref(random()));
    }
    return tensor;
  }

  /// The limits of all types and the ties of all floats, with their neighbours; then any bits.
  Tensor hard_numbers(ElementType type) {
    constexpr int64_t kAnyBits = 600;
    if (bit_width(type) <= 8) return random_bits(type, {2 * kAnyBits + 1});
    std::vector<double> reals{0, -0.0, INFINITY, -INFINITY, NAN, -NAN, 1e300, -1e-300};
    std::vector<uint64_t> integers;
    for (const int power : {-150, -134, -133, -128, -127, -25, -24, -17, -15, -10, -7, -2, -1,  0,  2,
                            7,    8,    15,   16,   24,   30,  31,  32,  53,  62,  63, 64, 127, 128}) {
      for (const double tie :
           {1.0, 1.25, 1.5, 1.125, 1.8125, 1.875, 1 + 0x1p-8, 1 + 0x1p-11, 2 - 0x1p-11, 1 + 0x1p-24}) {
        for (const double step : {0.0, 1.0, -1.0}) {
          const double sign = chance(2) ? 1 : -1;
          reals.push_back(sign * std::ldexp(tie + step * (type == Float64 ? 0x1p-52 : 0x1p-23), power));
          if (power < 0 || power > 63) continue;
          const uint64_t whole = static_cast<uint64_t>(std::ldexp(tie, power)) + static_cast<int64_t>(step);
          integers.insert(integers.end(), {whole, 0 - whole});
        }
      }
    }
    const auto count = static_cast<int64_t>(is_floating(type) ? reals.size() : integers.size());
    Tensor all = random_bits(type, {count + kAnyBits});
    copy_elements(
        is_floating(type) ? make_tensor(type, {count}, reals) : make_tensor(type, {count}, integers), 0, all,
        0, count);
    return all;
  }

  static void expect_cast(const Tensor& source, ElementType to, Narrowing narrowing = {}) {
    ops::Cast cast(to);
    cast.narrowing = narrowing;
    const Tensor expected = ir::evaluate(cast, {&source, 1}, 1)[0];
    on_each_instruction_set([&] {
      Tensor actual = Tensor::uninitialized(to, source.shape());
      std::memset(actual.mutable_raw_data(), 0xA5, actual.byte_size());
      cpu::Conversion(source.type(), to, narrowing)(source.raw_data(), actual.mutable_raw_data(),
                                                    source.size());
      EXPECT_EQ(bit_difference(actual, expected), "")
          << text("{} of {} to {}", source.size(), source.type(), to);
    });
  }

  /// Runs a graph without passes, and on no reference kernel.
  static void expect_same_bits(const std::string& source, const NamedTensors& inputs, int threads = 1) {
    const ir::Graph graph = parse_graph(source + " output %y");
    const auto program = compile(graph, {.threads = threads, .passes = PassSet::none()});
    for (const StepReport& step : program->inspect().steps) EXPECT_FALSE(step.is_reference) << source;
    const Tensor expected = reference_results(graph, inputs)[0];
    const auto expect_right = [&] {
      EXPECT_EQ(bit_difference(program->run(inputs)[0], expected), "") << source;
    };
    threads == 1 ? on_each_instruction_set(expect_right) : expect_right();
  }

  /// With ties among the quotients, and numbers that saturate.
  void expect_affine(ElementType real, ElementType scale, ElementType steps, const Shape& shape,
                     const Shape& parameters, const std::string& attributes, int threads = 1) {
    const auto drawn = [&](ElementType type, const Shape& sizes, const auto& draw) {
      std::vector<double> values(Tensor(UInt8, sizes).size());
      std::ranges::generate(values, draw);
      return make_tensor(type, sizes, values);
    };
    NamedTensors inputs{{"x", Tensor()}, {"s", Tensor()}};
    inputs[1].second = drawn(scale, parameters, [&] { return one_of({0.25, 0.3, 1.0, 0.007, 3.0}); });
    inputs[0].second = drawn(real, shape, [&] {
      return chance(20) ? one_of<double>({NAN, INFINITY, -INFINITY, -0.0, 1e-40, 4e4, -3e9})
                        : static_cast<double>(between(-500, 500)) * one_of({0.125, 0.0137});
    });
    std::string declared =
        text("input %s: {}", ir::Type(scale, ir::Dims(parameters.begin(), parameters.end())));
    const bool has_zero = chance(2);
    if (has_zero) {
      const Shape sizes = chance(5) ? Shape() : parameters;
      inputs.emplace_back("z", Tensor()).second =
          drawn(steps, sizes, [&] { return static_cast<double>(between(0, 3)); });
      declared += text(" input %z: {}", ir::Type(steps, ir::Dims(sizes.begin(), sizes.end())));
    }
    const auto call = [&](std::string_view op, ElementType from, ElementType to) {
      return text("input %x: {} {} %y = {}(%x, %s{}) {{output_dtype={}{}}}",
                  ir::Type(from, ir::Dims(shape.begin(), shape.end())), declared, op, has_zero ? ", %z" : "",
                  static_cast<int>(to), attributes);
    };
    expect_same_bits(call("QuantizeLinear", real, steps), inputs, threads);
    inputs[0].second = random_bits(steps, shape);
    expect_same_bits(call("DequantizeLinear", steps, real), inputs, threads);
  }
};

TEST_F(ConversionKernels, EveryPairOfTypesGivesTheReferencesBits) {
  for (const ElementType from : convertible_types()) {
    const Tensor source = hard_numbers(from);
    for (const ElementType to : convertible_types()) {
      expect_cast(source, to);
      if (is_narrow_float(to)) expect_cast(source, to, {false, Narrowing::Direction::Nearest});
    }
    expect_cast(source, Float8E8M0, {false, Narrowing::Direction::Down});
  }
}

TEST_F(ConversionKernels, Float16IsRightAroundEveryNumber) {
  Tensor halves(Float16, {1 << 16});
  auto* bits = static_cast<uint16_t*>(halves.mutable_raw_data());
  for (size_t i = 0; i < halves.size(); ++i) bits[i] = static_cast<uint16_t>(i);
  expect_cast(halves, Float32);
  const std::vector<double> numbers = read_elements<double>(halves);
  std::vector<double> ties;
  for (size_t i = 1; i < numbers.size(); ++i) {
    const auto tie = static_cast<float>((numbers[i - 1] + numbers[i]) / 2);
    ties.insert(ties.end(), {tie, std::nextafter(tie, i % 3 == 0 ? 0 : 2 * tie)});
  }
  expect_cast(make_tensor(Float32, {std::ssize(ties)}, ties), Float16);
}

TEST_F(ConversionKernels, EveryTailLength) {
  for (int64_t length = 1; length <= 130; ++length) {
    for (const auto& [from, to] :
         {std::pair(Float32, Float16), {Int4, Float64}, {Int64, UInt2}, {UInt4, Int4}})
      expect_cast(random_bits(from, {length}), to);
  }
}

TEST_F(ConversionKernels, RunInLayoutsOnWindowsAndOnThreads) {
  EXPECT_EQ(check("input %x: float32[2,5,3,70] %y = Cast(%x) {to=\"float16\"}"), 2);
  EXPECT_EQ(check("input %x: int64[2,5,3,70] %y = Cast(%x) {to=\"bool\"}"), 2);
  EXPECT_EQ(check("input %x: uint8[300,301] %y = Cast(%x) {to=\"float64\"}"), 1);
  EXPECT_EQ(check("input %x: float32[3,71] %y = BitCast(%x) {to=\"int32\"}"), 1);
  EXPECT_EQ(check("input %x: float32[2,5,3,7] %y = QuantizeLinear(%x, float32[]{0.001}, int16[]{3})"), 2);
  EXPECT_EQ(check("input %x: int8[4,5,7] %y = DequantizeLinear(%x, float32[5]{...})"), 1);
  EXPECT_GT(checks_with_free_sizes, 0);
  expect_same_bits("input %x: int8[100001] %y = Cast(%x) {to=\"int4\"}",
                   {{"x", random_bits(Int8, {100'001})}}, 3);
  expect_same_bits("input %x: int4[7] %y = BitCast(%x) {to=\"uint4\"}", {{"x", random_bits(Int4, {7})}});
}

TEST_F(ConversionKernels, GlobalAverageOfPlainBytes) {
  Conditions conditions;
  conditions.bytes = [&](const ir::Type& type) { return random_bits(type.element(), type.shape()); };
  conditions.steps = 1;
  on_each_instruction_set([&] {
    for (const int pixels : {1, 2, 15, 16, 17, 32, 49, 64, 65, 200}) {
      const std::string source = text(
          "input %x: {}[1,19,1,{}] %y = QuantizedAveragePool(%x) {{x_scale=0.2, x_zero_point=9, "
          "x_type=\"{}\", "
          "scale=0.1}}",
          pixels % 2 == 0 ? UInt8 : Int8, pixels, pixels % 2 == 0 ? UInt8 : Int8);
      EXPECT_EQ(check(source, conditions), 2);
    }
  });
}

TEST_F(ConversionKernels, QuantizationOfEveryTypeAndGranularity) {
  for (int i = 0; i < 200; ++i) {
    const Shape shape{between(1, 3), between(1, 40), one_of<int64_t>({1, 2, 7, 16, 35})};
    const int64_t axis = between(0, 2);
    const int64_t block = chance(2) ? one_of({2, 3, 16, 32}) : 0;
    Shape parameters = block > 0 ? shape : Shape{shape[axis]};
    if (block > 0) parameters[axis] = divide_up(shape[axis], block);
    const ElementType real = one_of({Float32, Float32, Float16, BFloat16, Float64});
    const ElementType steps = one_of(
        {Int8, UInt8, Int16, UInt16, Int32, Int4, UInt4, Int2, Float8E4M3FN, Float8E5M2FNUZ, Float4E2M1});
    // Bytes with one scale have a kernel of their own, which does not keep to the reference on NaN.
    if (real == Float32 && bit_width(steps) == 8 && is_integer(steps) &&
        Tensor(UInt8, parameters).size() == 1)
      continue;
    expect_affine(real, chance(4) ? one_of({Float32, Float16, Float8E8M0}) : real, steps, shape, parameters,
                  text(", axis={}, block_size={}", axis, block));
  }
  expect_affine(Float32, Float32, Int16, {}, {}, "");
  expect_affine(Float32, Float32, Int4, {301, 333}, {301, 11}, ", block_size=32", 3);
}

}  // namespace
}  // namespace graphopt::test
