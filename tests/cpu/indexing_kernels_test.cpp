#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/format.h"
#include "common/expectations.h"
#include "cpu/backend.h"
#include "cpu/kernel_check.h"
#include "target/self_sizing_kernel.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::test {
namespace {

constexpr std::array kScatterReductions{"none", "add", "mul", "max", "min"};

class IndexingKernel : public KernelTest {
 protected:
  /// Runs of zeros, duplicates, and every kind of number that is special.
  Tensor awkward_tensor(ElementType type, const Shape& shape) {
    std::vector<double> values(element_count(shape));
    for (double& value : values)
      value = one_of<double>({0, 0, 0, -0.0, 1, -1, 2.5, 256, 0x1p-140, 0x1p-24, -INFINITY, NAN, -NAN});
    return make_tensor(type, shape, values);
  }

  /// Holds the kernel of an op that sizes its own results to the reference, bit for bit.
  static void expect_same_selection(std::string_view node, const std::vector<Tensor>& inputs) {
    const std::string condition = inputs.size() > 1 ? "input %c: bool[?]" : "";
    const ir::Graph graph = parse_graph(text("input %x: {} {} {}", ir::Type::of(inputs[0]), condition, node));
    const ir::Node& only = graph.nodes().front();
    static const auto backend = cpu::make_backend({.threads = 3});
    const auto kernel = target::lower_self_sizing(only, *backend);
    ASSERT_NE(kernel, nullptr) << node;
    const std::vector<Tensor> expected = ir::evaluate(only.op(), inputs, only.outputs().size());
    const std::vector<Tensor> actual = target::evaluate(*kernel, only.op(), inputs, expected.size(), 3);
    EXPECT_TRUE(std::ranges::equal(actual, expected, identical))
        << node << " of " << to_string(ir::Type::of(inputs[0]));
  }

  static void expect_refused(std::string_view source, const NamedTensors& inputs, const std::string& cause) {
    const auto program = compile(parse_graph(source), {.threads = 2});
    EXPECT_THAT([&] { program->run(inputs); }, fails_with(ErrorCode::InvalidInput, cause)) << source;
  }
};

TEST_F(IndexingKernel, NonZeroAtEveryTailAndWidth) {
  using enum ElementType;
  on_each_instruction_set([&] {
    for (int64_t length = 0; length <= 130; ++length) {
      const ElementType type = std::array{Bool, Float16, Float32, Int64, Float64}[length % 5];
      expect_same_selection("%y = NonZero(%x)", {awkward_tensor(type, {length})});
    }
    for (const Shape& shape : {Shape{}, {2, 0, 3}, {3, 1, 49, 21}, {2100, 1}})
      expect_same_selection("%y = NonZero(%x)", {awkward_tensor(Float32, shape)});
  });
  expect_same_selection("%y = NonZero(%x)", {awkward_tensor(Int8, {7, 9001})});
  expect_same_selection("%y = NonZero(%x)", {make_tensor<int64_t>(Int32, {2}, {INT32_MIN, 0})});
}

TEST_F(IndexingKernel, CompressOnEachAxis) {
  for (const ElementType type : {ElementType::UInt8, ElementType::Float32, ElementType::Int64}) {
    for (const char* axis : {"", "{axis=0}", "{axis=1}", "{axis=-1}"}) {
      for (const int64_t length : {0, 3, 5})
        expect_same_selection(text("%y = Compress(%x, %c) {}", axis),
                              {awkward_tensor(type, {5, 6, 7}), awkward_tensor(ElementType::Bool, {length})});
    }
  }
  expect_same_selection("%y = Compress(%x, %c)", {awkward_tensor(ElementType::Float32, {3, 9000}),
                                                  awkward_tensor(ElementType::Bool, {27000})});
  expect_refused("input %x: float32[2] input %c: bool[3] %y = Compress(%x, %c) output %y",
                 {{"x", Tensor(ElementType::Float32, {2})},
                  {"c", make_tensor<int64_t>(ElementType::Bool, {3}, {0, 0, 1})}},
                 "out of range");
}

TEST_F(IndexingKernel, UniqueOfElementsAndSlices) {
  using enum ElementType;
  for (const char* attributes : {"", "{sorted=0}", "{axis=0}", "{axis=1, sorted=0}", "{axis=-1}"}) {
    const std::string node = text("%y, %first, %inverse, %counts = Unique(%x) {}", attributes);
    for (const ElementType type : {Bool, Int8, UInt64, Float16, Float32}) {
      for (const Shape& shape : {Shape{40, 2}, {2, 30, 1}, {0, 3}})
        expect_same_selection(node, {awkward_tensor(type, shape)});
    }
    expect_same_selection(node, {make_list(list_of(600, -300, 300)).reshaped({300, 2})});
  }
}

TEST_F(IndexingKernel, OnlyTheCpuBackendRunsSelectionsOnItsOwnKernels) {
  const ir::Graph graph = parse_graph("input %x: float32[4,5] %y = NonZero(%x) output %y");
  for (const char* backend : {"cpu", "reference"}) {
    const auto program = compile(graph, {.backend = backend});
    const bool is_reference = std::string_view(backend) == "reference";
    EXPECT_EQ(program->inspect().steps.at(0).is_reference, is_reference);
    EXPECT_EQ(program->profile(random_inputs(graph), 1).steps.at(0).kernel,
              is_reference ? "reference" : "vector:nonzero");
  }
}

TEST_F(IndexingKernel, GathersSlicesOfEveryLength) {
  for (int bytes = 1; bytes <= 70; ++bytes)
    EXPECT_EQ(check(text("input %x: uint8[2,9,{}] input %i: int32[5] %y = Gather(%x, %i) {{axis=1}}", bytes)),
              1);
  for (const char* rest :
       {"int64[] %y = Gather(%x, %i) {axis=2}", "int64[301] %y = Gather(%x, %i) {axis=2}",
        "int32[90,7,9] %y = GatherElements(%x, %i)", "int64[9,10,1] %y = GatherElements(%x, %i) {axis=2}",
        "int64[9,900,2] %y = GatherND(%x, %i) {batch_dims=1}"})
    EXPECT_EQ(check(text("input %x: float32[9,10,11] input %i: {}", rest)), 1);
}

TEST_F(IndexingKernel, ScattersWithEveryReductionAndDuplicates) {
  for (const char* reduction : kScatterReductions) {
    for (const char* type : {"bool", "int8", "uint16", "int64", "float32", "float64"}) {
      EXPECT_EQ(check(text("input %x: {0}[3,9,5] input %i: int32[2,7,4] input %u: {0}[2,7,4] "
                           "%y = ScatterElements(%x, %i, %u) {{axis=1, reduction=\"{1}\"}}",
                           type, reduction)),
                1);
      EXPECT_EQ(check(text("input %x: {0}[9,9,3] input %i: int64[40,2] input %u: {0}[40,3] "
                           "%y = ScatterND(%x, %i, %u) {{reduction=\"{1}\"}}",
                           type, reduction)),
                1);
    }
  }
  // Large enough for bands of columns, for rows and for owners of slices.
  for (const char* reduction : {"none", "add"}) {
    for (const char* rest :
         {"[9,100] input %i: int64[70,99] input %u: int32[70,99] %y = ScatterElements(%x, %i, %u)",
          "[9,999] input %i: int64[9,1] input %u: int32[9,999] %y = ScatterND(%x, %i, %u)"})
      EXPECT_EQ(check(text("input %x: int32{} {{reduction=\"{}\"}}", rest, reduction)), 1);
  }
  EXPECT_EQ(check("input %x: float32[9,9] input %i: int64[9,700] input %u: float32[9,700] "
                  "%y = ScatterElements(%x, %i, %u) {axis=-1}"),
            1);
  EXPECT_GT(checks_with_free_sizes, 60);
}

TEST_F(IndexingKernel, ScattersKeepSpecialNumbers) {
  for (const char* reduction : kScatterReductions) {
    const ir::Graph graph =
        parse_graph(text("input %x: float32[1,300] input %u: float32[1,300] input %i: int64[1,300] %y = "
                         "ScatterElements(%x, %i, %u) {{reduction=\"{}\"}} output %y",
                         reduction));
    const NamedTensors inputs{{"x", awkward_tensor(ElementType::Float32, {1, 300})},
                              {"u", awkward_tensor(ElementType::Float32, {1, 300})},
                              {"i", Tensor(ElementType::Int64, {1, 300})}};
    const auto is_same = [](double a, double b) {
      return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
    };
    EXPECT_TRUE(std::ranges::equal(read_elements<double>(compile(graph, {})->run(inputs)[0]),
                                   read_elements<double>(reference_results(graph, inputs)[0]), is_same))
        << reduction;
  }
}

TEST_F(IndexingKernel, WritesCachesAndUnpools) {
  for (const char* rest :
       {"[2,3,4,5] %y = TensorScatter(%x, %u)", "[2,3,4,5] %y = TensorScatter(%x, %u, int64[2]{5,1})",
        "[2,3,4,5] %y = TensorScatter(%x, %u, int32[2]{7,20}) {mode=\"circular\"}",
        "[2,3,9,12] %y = TensorScatter(%x, %u, int64[2]{3,0}) {axis=-1, mode=\"circular\"}"})
    EXPECT_EQ(check(text("input %x: float32[2,3,9,5] input %u: float32{}", rest)), 1);
  for (const char* shape : {"", ", int64[4]{1,2,41,35}"}) {
    EXPECT_EQ(check(text("input %x: float32[1,2,20,17] input %i: int64[1,2,20,17] "
                         "%y = MaxUnpool(%x, %i{}) {{kernel_shape=[2,2], strides=[2,2]}}",
                         shape)),
              1);
  }
}

TEST_F(IndexingKernel, ReversesSequences) {
  EXPECT_EQ(check("input %x: int16[5,3] %y = ReverseSequence(%x, int64[3]{5,0,2})"), 1);
  EXPECT_EQ(
      check("input %x: float32[3,5,7] %y = ReverseSequence(%x, int32[3]{4,1,5}) {batch_axis=0, time_axis=1}"),
      1);
}

TEST_F(IndexingKernel, RefusesIndicesOutOfRange) {
  const Tensor x(ElementType::Float32, {1, 4});
  for (const int64_t index : {int64_t{5}, int64_t{-5}, INT64_MAX, INT64_MIN}) {
    const auto refuses = [&](const char* node, const Shape& shape, const char* cause) {
      const Tensor indices = make_tensor<int64_t>(ElementType::Int64, shape, {index});
      expect_refused(
          text("input %x: float32[1,4] input %i: {} %y = {} output %y", ir::Type::of(indices), node),
          {{"x", x}, {"i", indices}}, cause);
    };
    refuses("Gather(%x, %i) {axis=1}", {1}, "out of range");
    refuses("ScatterElements(%x, %i, float32[1,1]{1}) {axis=1, reduction=\"add\"}", {1, 1}, "out of range");
    refuses("TensorScatter(%x, float32[1,2]{1,2}, %i) {axis=1}", {1}, "out of range");
    refuses("ReverseSequence(%x, %i) {batch_axis=0, time_axis=1}", {1}, "not between");
  }
}

TEST_F(IndexingKernel, OneHotEyeLikeAndRange) {
  for (const char* index : {"int64", "uint8", "float32"}) {
    for (const int axis : {0, 1, -1}) {
      EXPECT_EQ(
          check(text("input %i: {}[7,9] input %v: int16[2] %y = OneHot(%i, int64[]{{5}}, %v) {{axis={}}}",
                     index, axis),
                2),
          1);
    }
  }
  EXPECT_EQ(check("input %i: int32[3,2000] %y = OneHot(%i, int64[]{3}, float32[2]{0,1}) {axis=1}"), 1);
  EXPECT_EQ(check("%y = OneHot(float32[4]{nan,inf,-inf,1.5}, int64[]{3}, float32[2]{-1,1})"), 1);
  for (const int64_t k :
       {INT64_MIN, int64_t{-5}, int64_t{-2}, int64_t{0}, int64_t{3}, int64_t{7}, INT64_MAX}) {
    for (const char* type : {"float32[5,7]", "uint8[7,5]"})
      EXPECT_EQ(check(text("input %x: {} %y = EyeLike(%x) {{k={}}}", type, k)), 1);
  }
  for (const char* type : {"int16", "float16", "float64"})
    EXPECT_EQ(check(text("%y = Range({0}[]{{-9}}, {0}[]{{100}}, {0}[]{{3}})", type)), 1);
}

TEST_F(IndexingKernel, JoinsAndPadsShortRows) {
  for (const int length : {1, 2, 3, 5, 17, 33})
    EXPECT_GT(check(text("input %a: int16[700,{}] input %b: int16[700,1] %y = Concat(%a, %b, %a) {{axis=1}}",
                         length)),
              0);
  for (const char* mode : {"constant", "reflect", "edge", "wrap"}) {
    EXPECT_GT(check(text("input %x: float32[2,3,300,9] %y = Pad(%x, int64[8]{{0,0,2,1,0,1,-1,3}}, "
                         "float32[]{{1.5}}) {{mode=\"{}\"}}",
                         mode)),
              0);
  }
}

TEST_F(IndexingKernel, RotatesPoints) {
  const auto check_rotation = [](const Shape& points, const Shape& angles, int axis) {
    EXPECT_EQ(check(text("input %x: float32{0} input %c: float32{1} input %s: float32{1} %y = Rotate(%x, %c, "
                         "%s) {{axis={2}}}",
                         to_string(points), to_string(angles), axis)),
              1);
  };
  for (int64_t half = 1; half <= 9; ++half) {
    check_rotation({3, 5, 2, half}, {5, 1, half}, -2);
    check_rotation({5, 3, half, 2}, {5, 1, half, 1}, -1);
  }
  check_rotation({7, 51, 2, 31}, {51, 1, 31}, -2);
  check_rotation({4, 2, 3}, {4, 1, 1}, 1);
}

TEST_F(IndexingKernel, CountsNgrams) {
  for (const char* attributes :
       {"max_gram_length=3, max_skip_count=2", "min_gram_length=2, max_gram_length=2, mode=\"IDF\"",
        "max_gram_length=9, max_skip_count=99, mode=\"TFIDF\""}) {
    for (const char* type : {"int64[3,200]", "int32[50]"}) {
      EXPECT_EQ(check(text("input %x: {} %y = TfIdfVectorizer(%x) {{{}, ngram_counts=[0,3,9], "
                           "ngram_indexes=[0,1,2,7,3,4,5], "
                           "pool_int64s=[1,0,1,1,-1,2,0,0,0,0,1,-1], weights=[0.5,2.0,3.0,0.1]}}",
                           type, attributes),
                      0.25),
                1);
    }
  }
}

TEST_F(IndexingKernel, AScatterWithNoUpdatesIsACopy) {
  for (const char* call : {"int64[0,1] input %u: float32[0,4] %y = ScatterND",
                           "int64[0,4] input %u: float32[0,4] %y = ScatterElements"})
    EXPECT_EQ(check(text("input %x: float32[3,4] input %i: {}(%x, %i, %u)", call)), 1);
}

}  // namespace
}  // namespace graphopt::test
