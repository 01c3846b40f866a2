#pragma once

#include <cstddef>
#include <cstdint>

namespace graphopt::cpu {

class FormulaProgram;

/// An elementwise function on float32.
struct Function {
  enum class Kind : uint8_t {
    Relu,
    LeakyRelu,  ///< With the slope alpha.
    Clip,       ///< To [alpha, beta].
    Elu,
    Sigmoid,
    Swish,        ///< x * sigmoid(alpha * x)
    HardSigmoid,  ///< clip(alpha * x + beta, 0, 1)
    HardSwish,    ///< x times that.
    Tanh,
    GeluErf,
    GeluTanh,
    // oneDNN is not given these.
    Scale,  ///< By alpha.
    Abs,
    Neg,
    Square,
    Cube,
    Sqrt,
    Reciprocal,
    Exp,
    Erf,
    Mish,
    UnaryFormula,
    // The rest take two values.
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    PRelu,  ///< The second is the slope.
    BinaryFormula,
  };

  Kind kind;
  float alpha = 0;
  float beta = 0;
  const FormulaProgram* program = nullptr;  ///< Of a formula. It is borrowed.

  /// Asks for the slower Sigmoid, Tanh and Erf, which reach their limits no sooner than the reference does.
  bool keeps_tails = false;

  bool is_binary() const { return kind >= Kind::Add; }
};

/// Rows of floats to read. A step of 0 repeats a row, or a row's first element.
struct Rows {
  const float* data;
  size_t row_step;
  size_t column_step;  ///< 0 or 1.
};

/// Fills a dense rows x columns result, which may be the memory of a dense operand. A function of one value
/// does not read `b`.
void apply(Function function, Rows a, Rows b, float* result, size_t rows, size_t columns);

}  // namespace graphopt::cpu
