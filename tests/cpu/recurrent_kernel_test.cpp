#include "base/format.h"
#include "common/expectations.h"
#include "cpu/kernel_check.h"
#include "cpu/layer_checks.h"

namespace graphopt::test {
namespace {

struct RecurrentForm {
  std::string_view op;
  int64_t gates;
  int64_t activations;
  std::string_view attribute;
};

constexpr RecurrentForm kRecurrentForms[] = {
    {"RNN", 1, 1, ""},
    {"GRU", 3, 2, ""},
    {"GRU", 3, 2, ", linear_before_reset=1"},
    {"LSTM", 4, 3, ""},
    {"LSTM", 4, 3, ", input_forget=1"},
};

class RecurrentLayerKernel : public KernelTest {
 protected:
  /// Its weights are constant or computed, and each optional input is there or not.
  std::string random_layer(const RecurrentForm& form, const Shape& x, int64_t units,
                           std::string_view direction, const std::string& attributes = "") {
    const int64_t ways = direction == "bidirectional" ? 2 : 1;
    std::string inputs = text("input %x: float32{}\n", x);
    const auto operand = [&](std::string_view name, const Shape& shape) {
      if (chance(2)) return text("float32{}{{...}}", shape);
      inputs += text("input %{}: float32{}\n", name, shape);
      return text("%{}", name);
    };
    const auto optional = [&](std::string_view name, const Shape& shape) {
      return chance(3) ? "none" : operand(name, shape);
    };
    std::vector<std::string> operands{
        operand("w", {ways, form.gates * units, x[2]}), operand("r", {ways, form.gates * units, units}),
        optional("b", {ways, 2 * form.gates * units}),
        chance(2) ? "none"
                  : text("{}[{}]{{{}}}", one_of({"int32", "int64"}), x[1], join(list_of(x[1], 0, x[0]), ",")),
        optional("h", {ways, x[1], units})};
    if (form.op == "LSTM")
      operands.insert(operands.end(), {optional("c", {ways, x[1], units}), optional("p", {ways, 3 * units})});
    return text(R"({}%y, %last{} = {}(%x, {}) {{direction="{}"{}{}}})", inputs,
                form.op == "LSTM" ? ", %cell" : "", form.op, join(operands, ", "), direction, form.attribute,
                attributes);
  }

  std::string_view random_direction() { return one_of({"forward", "reverse", "bidirectional"}); }
};

TEST_F(RecurrentLayerKernel, TakesEveryInputAtEveryTail) {
  on_each_instruction_set([&] {
    for (const RecurrentForm& form : kRecurrentForms) {
      for (int64_t units = 1; units < 36; units += between(1, 5)) {
        EXPECT_EQ(check(random_layer(form, {between(1, 4), between(1, 5), between(1, 9)}, units,
                                     random_direction(), chance(3) ? ", clip=0.8" : "")),
                  1);
      }
    }
  });
}

TEST_F(RecurrentLayerKernel, TakesEveryActivation) {
  for (const char* name : {"Relu", "Tanh", "Sigmoid", "Affine", "LeakyRelu", "ThresholdedRelu", "ScaledTanh",
                           "HardSigmoid", "Elu", "Softsign", "Softplus"}) {
    for (const RecurrentForm& form : kRecurrentForms) {
      std::vector<std::string> names(2 * form.activations, R"("Tanh")");
      names[between(0, std::ssize(names) - 1)] = names[between(0, std::ssize(names) - 1)] =
          text(R"("{}")", name);
      const char* parameters = chance(2) ? ", activation_alpha=[0.3,0.6], activation_beta=[0.4]" : "";
      EXPECT_EQ(check(random_layer(form, {3, 2, 4}, 9, "bidirectional",
                                   text(", activations=[{}]{}", join(names, ","), parameters))),
                1)
          << name;
    }
  }
}

TEST_F(RecurrentLayerKernel, ThreadsDivideSequencesOrUnits) {
  for (const RecurrentForm& form : kRecurrentForms) {
    for (const auto& [batch, units] : {std::pair(1, 130), std::pair(7, 40), std::pair(100, 9)}) {
      const std::string layer = random_layer(form, {2, batch, 5}, units, random_direction());
      EXPECT_EQ(check(layer), 1);
      expect_same_bits_on_many_threads(layer + " output %y");
    }
  }
}

TEST_F(RecurrentLayerKernel, AWildInputSpoilsOnlyItsOwnSequence) {
  for (const RecurrentForm& form : kRecurrentForms) {
    expect_wild_inputs_spread_as_in_reference(text(R"(input %x: float32[3,3,2]
                %y = {0}(%x, float32[1,{1},2]{{...}}, float32[1,{1},3]{{...}}, none, int32[3]{{3,1,3}})
                    {{direction="reverse"{2}}} output %y)",
                                                   form.op, 3 * form.gates, form.attribute));
  }
}

TEST_F(RecurrentLayerKernel, RefusesALengthOutOfRange) {
  const auto program = compile(parse_graph(R"(
      input %x: float32[3,1,2] input %lengths: int32[1]
      %y = RNN(%x, float32[1,2,2]{...}, float32[1,2,2]{...}, none, %lengths) output %y)"),
                               {});
  for (const int64_t length : {-1, 4}) {
    const NamedTensors inputs{{"x", Tensor(ElementType::Float32, {3, 1, 2})},
                              {"lengths", make_tensor(ElementType::Int32, {1}, ir::Ints{length})}};
    EXPECT_THAT([&] { program->run(inputs); }, fails_with(ErrorCode::InvalidInput, "not between 0 and 3"));
  }
}

}  // namespace
}  // namespace graphopt::test
