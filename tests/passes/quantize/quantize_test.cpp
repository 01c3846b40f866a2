#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/format.h"
#include "common/graphs.h"
#include "passes/harness.h"

// Scales are powers of two, so that no rewrite rounds differently.

namespace graphopt::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kQuantizedImage =
    "input %x: uint8[N,2,4,4]  %a = DequantizeLinear(%x, float32[]{0.5}, uint8[]{3})  ";
const std::string kWeights = "%w = DequantizeLinear(int8[2,2,3,3]{...}, float32[2]{0.25,0.5}) {axis=0}  ";
const std::string kConv =
    "QuantizedConv(%x, int8[2,2,3,3]{...}, none, float32[2]{0.25,0.5}, none, float32[]{0.5}, uint8[]{3})";

std::string quantized(std::string_view value) {
  return text("  %y = QuantizeLinear({}, float32[]{{2}}, uint8[]{{100}})", value);
}

/// The ops that remain after all passes on the CPU, whose results are checked too.
std::vector<std::string> quantized_steps_of(const std::string& source) {
  const ir::Graph graph = parse_graph(source + "  output %y");
  const auto program = compile(graph, {});
  const NamedTensors inputs = random_inputs(graph);
  EXPECT_EQ(disagreement(*program, graph, inputs), "");
  InputShapes shapes;
  for (const auto& [name, tensor] : inputs) shapes[name] = tensor.shape();
  std::vector<std::string> ops;
  for (const StepReport& step : program->inspect(shapes).steps) {
    if (step.op != "Reorder" && step.kernel != "view") ops.push_back(step.op);
  }
  return ops;
}

std::string reasons_in_float(const std::string& source, const SessionOptions& options = {}) {
  return join(compile(parse_graph(source + "  output %y"), options)->inspect().in_float, "; ",
              [](const FloatNode& node) { return node.op + ": " + node.reason; });
}

TEST(DoubleQdqPairsRemover, DropsOnlyAPairThatChangesNothing) {
  const auto second = [](std::string_view params) {
    return kQuantizedImage + text("%q = QuantizeLinear(%a, {0})  %y = DequantizeLinear(%q, {0})", params);
  };
  const char* pass = "DoubleQDQPairsRemover";
  const char* first_alone = "%y = DequantizeLinear(%x, float32[]{0.5}, uint8[]{3})";
  expect_rewrite(pass, second("float32[]{0.5}, uint8[]{3}"), first_alone);
  expect_rewrite(pass, second("float32[]{0.5}, int8[]{-125}"), first_alone);
  expect_untouched(pass, second("float32[]{1}, uint8[]{3}"), "changes some values");
  expect_untouched(pass, second("float32[]{0.5}, uint8[]{4}"), "changes some values");
  expect_untouched(pass, second("float32[2]{0.5,0.5}, uint8[2]{3,3}"), "one constant");
}

TEST(QdqFusion, TakesAConvolutionWithWhatFollows) {
  const std::string head = kQuantizedImage + kWeights + "%c = Conv(%a, %w)  ";
  expect_rewrite("QdqFusion", head + "%r = Relu(%c)" + quantized("%r"),
                 "%y = " + kConv + " -> Relu(_) -> Quantize(_) {scale=2.0, zero_point=100}");
  EXPECT_THAT(
      quantized_steps_of(
          head + "input %z: int8[N,2,2,2]  %b = DequantizeLinear(%z, float32[]{4})  %s = Add(%b, %c)" +
          quantized("%s")),
      ElementsAre("QuantizedConv+DequantizedAdd+Quantize"));
  EXPECT_THAT(
      quantized_steps_of(head +
                         "%q = QuantizeLinear(%c, float32[]{1}, uint8[]{90})  %d = DequantizeLinear(%q, "
                         "float32[]{1}, uint8[]{90})"
                         "  %s = Sigmoid(%d)  %m = Mul(%d, %s)" +
                         quantized("%m")),
      ElementsAre("QuantizedConv+Quantize+TableLookup"));
}

TEST(QdqFusion, TakesGemmsInEachForm) {
  const std::string rows = "input %x: int8[N,4]  %a = DequantizeLinear(%x, float32[]{0.5})  ";
  EXPECT_THAT(
      quantized_steps_of(rows +
                         "%w = DequantizeLinear(uint8[3,4]{...}, float32[3]{1,2,4}, uint8[3]{1,2,3}) {axis=0}"
                         "  %g = Gemm(%a, %w, float32[3]{1,2,3}) {transB=1}" +
                         quantized("%g")),
      ElementsAre("QuantizedMatMul+Quantize"));
  const auto operands = [](const std::string& weights) {
    return "float32[]{0.5}, uint8[]{3}, " + weights +
           ", float32[]{0.25}, int8[]{1}, float32[]{2}, uint8[]{100}";
  };
  EXPECT_THAT(
      quantized_steps_of("input %x: uint8[N,4]  %y = QLinearMatMul(%x, " + operands("int8[4,3]{...}") + ")"),
      ElementsAre("QuantizedMatMul+Quantize"));
  EXPECT_THAT(quantized_steps_of("input %x: uint8[N,2,4,4]  %y = QLinearConv(%x, " +
                                 operands("int8[2,2,3,3]{...}") + ", int32[2]{...})"),
              ElementsAre("QuantizedConv+Quantize"));
}

TEST(QdqFusion, KeepsTensorsInInt8BetweenLayers) {
  const auto steps = [](const std::string& nodes) {
    return quantized_steps_of(kQuantizedImage + nodes + quantized("%r"));
  };
  EXPECT_THAT(steps("%r = Tanh(%a)"), ElementsAre("TableLookup"));
  EXPECT_THAT(steps("%r = GlobalAveragePool(%a)"), ElementsAre("QuantizedAveragePool"));
  EXPECT_THAT(steps("%r = MaxPool(%a) {kernel_shape=[2,2]}"), ElementsAre("MaxPool", "TableLookup"));
  EXPECT_THAT(steps("%r = Resize(%a, none, float32[4]{1,1,2,2})"), ElementsAre("Resize", "TableLookup"));
  const std::string other =
      "input %z: uint8[N,2,4,4]  %b = DequantizeLinear(%z, float32[]{2}, uint8[]{100})  ";
  EXPECT_THAT(steps(other + "%s = Sub(%a, %b)  %r = Relu(%s)"), ElementsAre("QuantizedArithmetic"));
  EXPECT_THAT(steps(other + "%r = Concat(%a, %b) {axis=1}"), ElementsAre("TableLookup", "Concat"));
}

TEST(QdqFusion, LeavesArithmeticOnTheIntegersApart) {
  const std::string bytes =
      kQuantizedImage + kWeights + "%c = Conv(%a, %w)  %q = QuantizeLinear(%c, float32[]{2})  ";
  for (const char* op : {"PRelu", "Add"})
    EXPECT_EQ(quantized_steps_of(bytes + text("%y = {}(%q, uint8[2,1,1]{{5,8}})", op)).back(), op);
}

TEST(QdqFusion, SaysWhatStaysInFloatAndWhy) {
  const auto expect_reason = [](const std::string& source, const char* reason) {
    quantized_steps_of(source);
    EXPECT_THAT(reasons_in_float(source), HasSubstr(reason));
  };
  const std::string conv = "  %y = Conv(%a, %w)";
  expect_reason(kQuantizedImage + "%y = Conv(%a, float32[2,2,3,3]{...})", "weights are not quantized");
  expect_reason(kQuantizedImage + "%w = DequantizeLinear(int8[2,2,3,3]{...}, float32[2]{1,2})" + conv,
                "at most one for each filter");
  expect_reason(kQuantizedImage + "%w = DequantizeLinear(int16[2,2,3,3]{...}, float32[]{1})" + conv,
                "its weights are int16");
  expect_reason(kQuantizedImage + "input %v: int8[2,2,3,3]  %w = DequantizeLinear(%v, float32[]{1})" + conv,
                "no constant");
  expect_reason(kQuantizedImage + kWeights + "input %b: float32[2]  %y = Conv(%a, %w, %b)",
                "its bias is no constant");
  expect_reason("input %x: uint8[1,2,4,4]  %a = DequantizeLinear(%x, float32[2]{1,2})  " + kWeights + conv,
                "one constant, positive");
  expect_reason(kQuantizedImage + "%r = Softmax(%a)" + quantized("%r"),
                "Softmax: this backend has no integer kernel");
  expect_reason(kQuantizedImage + "%y = Tanh(%a)", "its result is not quantized");
  expect_reason(
      kQuantizedImage + "%r = Resize(%a, none, float32[4]{1,1,2,2}) {mode=\"linear\"}" + quantized("%r"),
      "Resize");
  EXPECT_THAT(reasons_in_float(kQuantizedImage + kWeights + conv, {.passes = PassSet::none()}),
              HasSubstr("QdqFusion is off"));
  EXPECT_EQ(reasons_in_float(kQuantizedImage + kWeights + conv), "");
  EXPECT_EQ(reasons_in_float("input %x: float32[3]  %y = Tanh(%x)"), "");
}

TEST(QdqFusion, LeavesSumsThatCouldOverflow) {
  EXPECT_THAT(
      reasons_in_float("input %x: uint8[1,40000]  %a = DequantizeLinear(%x, float32[]{1})"
                       "  %w = DequantizeLinear(int8[40000,1]{...}, float32[]{1})  %y = MatMul(%a, %w)"),
      HasSubstr("could overflow"));
}

const std::string kSums = "input %x: uint8[N,4]  %s = MatMulInteger(%x, int8[4,3]{...})  ";

TEST(MatMulIntegerToFloatFusion, TakesScalesThatVaryOnlyByFilter) {
  const char* pass = "MatMulIntegerToFloatFusion";
  expect_rewrite(
      pass, kSums + "%c = Cast(%s) {to=1}  %y = Mul(%c, float32[3]{1,2,4})",
      "%y = QuantizedMatMul(%x, int8[4,3]{...}, none, float32[3]{1,2,4}, none, float32[]{1}, none)");
  expect_untouched(pass, kSums + "%c = Cast(%s) {to=11}  %y = Mul(%c, float64[]{2})", "not float32");
  expect_untouched(pass, kSums + "input %f: float32[N,1]  %c = Cast(%s) {to=1}  %y = Mul(%c, %f)",
                   "its scale varies");
  expect_untouched(pass,
                   "input %x: uint8[2,4]  %s = MatMulInteger(%x, int8[4,3]{...}, uint8[2]{1,2})"
                   "  %c = Cast(%s) {to=1}  %y = Mul(%c, float32[]{2})",
                   "its zero points vary");
}

TEST(DynamicQuantizeMatMulFusion, TakesTheQuantizationThatOnlyItReads) {
  const char* pass = "DynamicQuantizeMatMulFusion";
  const auto product = [](std::string_view params) {
    return text(
        "input %x: float32[3,4]  %q, %s, %z = DynamicQuantizeLinear(%x)"
        "  %y = QuantizedMatMul(%q, int8[4,3]{{...}}, none, float32[]{{2}}, none, {})",
        params);
  };
  expect_rewrite(pass, product("%s, %z"),
                 "%y = DynamicQuantizeMatMul(%x, int8[4,3]{...}, none, float32[]{2}, none)");
  expect_untouched(pass, product("float32[]{1}, %z"), "another scale");
  expect_untouched(pass, product("%s, %z") + "  output %y  output %q");
}

TEST(Warnings, NameAConcatThatErasesOneOfItsParts) {
  const auto warnings = [](std::string_view step) {
    return compile(
               parse_graph(text("input %boxes: float32[1,4]  input %x: float32[1,8]  %scores = Sigmoid(%x)"
                                "  %all = Concat(%boxes, %scores) {{axis=1}}"
                                "  %y = QuantizeLinear(%all, float32[]{{{}}})  output %y",
                                step)),
               {})
        ->warnings();
  };
  EXPECT_THAT(warnings("2.5"), ElementsAre(HasSubstr("its input 1 spans only 1")));
  EXPECT_THAT(warnings("0.01"), ElementsAre());
}

}  // namespace
}  // namespace graphopt::test
