#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "ir/attribute.h"

namespace graphopt::ir {

class Inference;

enum class TypeClass : uint8_t {
  Any,         ///< Of tensors.
  Computable,  ///< Numeric or bool.
  Numeric,
  Floating,
  Integer,
  Index,
  Bool,
  String,
  Sequence,
  Map,
  Value,  ///< Of any kind.
};

/// What an op expects of one input.
struct Operand {
  /// Data operands share one element type, which is also the result's unless the op says otherwise.
  bool is_data = false;
  TypeClass types = TypeClass::Any;
  bool is_optional = false;
  /// Whether the shape rule reads its elements.
  bool decides_shape = false;
  /// Whether a rounding error at a zero or a whole number changes the result outright: it is compared or
  /// rounded, or is a divisor, or its root or logarithm is taken.
  bool is_decisive = false;

  constexpr Operand optional() const { return {is_data, types, true, decides_shape, is_decisive}; }
  constexpr Operand deciding_shape() const { return {is_data, types, is_optional, true, is_decisive}; }
  constexpr Operand decisive() const { return {is_data, types, is_optional, decides_shape, true}; }
};

inline constexpr Operand kData{.is_data = true};
inline constexpr Operand kComputable{.is_data = true, .types = TypeClass::Computable};
inline constexpr Operand kNumbers{.is_data = true, .types = TypeClass::Numeric};
inline constexpr Operand kReals{.is_data = true, .types = TypeClass::Floating};
inline constexpr Operand kIntegers{.is_data = true, .types = TypeClass::Integer};
inline constexpr Operand kStrings{.is_data = true, .types = TypeClass::String};
inline constexpr Operand kIndices{.types = TypeClass::Index};
inline constexpr Operand kSizes = kIndices.deciding_shape();
inline constexpr Operand kCondition{.types = TypeClass::Bool};
/// Floating-point, but not necessarily of the data's type.
inline constexpr Operand kParameter{.types = TypeClass::Floating};

/// How the exactness analysis (passes/exactness) follows exact values through an op.
enum class ExactnessRule : uint8_t {
  Other,           ///< The result may hold any exact value.
  Product,         ///< Multiplies or divides its first two inputs, and adds a third if it has one.
  IntegerProduct,  ///< Multiplies its first input by integer weights, its second.
  Sum,             ///< Adds or subtracts two inputs.
  Nonlinearity,    ///< May give exact zeros even where its input has none.
  Resampling,      ///< Picks from its first input, or combines neighbours in it, with no trained weights.
};

/// The properties of an op that passes and backends ask for, so that they need no lists of ops. An op that
/// states none is left alone, which is always correct.
struct Traits {
  /// Each result depends on one element of each input, after broadcasting; so any layout will do.
  bool elementwise = false;
  bool commutative = false;
  /// An elementwise function of the first input, which the fusion passes make the epilogue of a convolution
  /// or a GEMM. Its other inputs are parameters.
  bool activation = false;
  /// The result is the first input's memory under another shape.
  bool view = false;
  /// Every result element is a copy of an element of a data operand.
  bool moves_data = false;
  /// The input's elements are not read.
  bool reads_shape_only = false;
  /// A convolution or a matrix multiplication. ops/common/gemm_like.h gives its sizes.
  bool gemm_like = false;
  /// It quantizes, dequantizes or multiplies quantized tensors.
  bool quantized = false;
  /// It gains enough from a blocked or channels-last layout to pay for the reorders.
  bool layout_sensitive = false;
  /// Each item of the result's batch depends on the same item of the first input, and on no other.
  bool batch_independent = false;
  /// Though not elementwise, it may follow another op within a fused op.
  bool chainable = false;
  /// It rounds at most once, so mixed precision may run it in either type. Implied by `activation` and
  /// `moves_data`.
  bool precision_neutral = false;
  /// Every result lies between 0 and 1.
  bool unit_range = false;
  /// Its integer or bool results do not hinge on an exact value of a floating-point input.
  bool tolerates_rounding = false;
  /// The input is on the host and the result on the device, or the other way round.
  bool crosses_devices = false;
  /// Equal inputs need not give equal results, so it is neither folded nor merged.
  bool is_impure = false;
  /// The shape rule is called even where inputs have no rank, and sets each result's whole type.
  bool states_types = false;
  /// `activation` implies Nonlinearity.
  ExactnessRule exactness = ExactnessRule::Other;
  /// The input that lists the axes along which it works. It treats all other axes alike, so a Transpose can
  /// move across it.
  std::optional<size_t> axes_input;
};

struct Signature {
  std::vector<Operand> inputs;
  /// Whether the last input may repeat.
  bool variadic = false;
  size_t max_outputs = 1;
  Traits traits;

  const Operand& input(size_t index) const {
    return inputs[index < inputs.size() ? index : inputs.size() - 1];
  }
};

/// A reference kernel's inputs. An absent one, even past the end, is an empty handle.
class Inputs {
 public:
  Inputs(std::span<const Tensor> tensors) : tensors_(tensors) {}

  size_t size() const { return tensors_.size(); }
  const Tensor& operator[](size_t index) const;

 private:
  std::span<const Tensor> tensors_;
};

/// Allocated by the caller, as the shape rule said.
using Outputs = std::span<Tensor>;

using OpKind = const std::type_info*;

/// An operation with its attributes. Immutable, and shared between nodes and graphs.
class Op {
 public:
  virtual ~Op() = default;

  virtual std::string_view name() const = 0;
  virtual const Signature& signature() const = 0;

  /// The attributes that differ from their defaults.
  virtual Attributes attributes() const = 0;

  /// The element type of an output, given that of the data operands.
  virtual ElementType result_type(size_t /*output*/, ElementType data) const { return data; }

  /// The shape rule. It refuses whatever the kernel could not handle, and is asked only when every input
  /// has a rank. An output that it says nothing of has an unknown rank.
  virtual void infer(Inference& inference) const = 0;

  /// The reference kernel: plain code on plain layouts, which defines what the op means.
  virtual void compute(Inputs inputs, Outputs outputs) const = 0;

  const Traits& traits() const { return signature().traits; }

  /// Ops never leave the library, so a class has one address, which is quicker to compare than its name.
  OpKind kind_of() const { return &typeid(*this); }

  template <class T>
  const T* as() const {
    return kind_of() == &typeid(T) ? static_cast<const T*>(this) : nullptr;
  }

  template <class... T>
  bool is() const {
    return ((as<T>() != nullptr) || ...);
  }
};

using OpPtr = std::shared_ptr<const Op>;

/// Wraps an op for sharing; one that is shared already passes through.
template <class T>
OpPtr share(T op) {
  if constexpr (std::is_convertible_v<T, OpPtr>) {
    return op;
  } else {
    return std::make_shared<const T>(std::move(op));
  }
}

/// "{axis=1, keepdims=0}", or nothing if all attributes have their defaults.
std::string attribute_text(const Op& op);

/// Equal for two ops exactly when they compute the same; but it leaves out the bodies of If, Loop and Scan.
std::string identity_of(const Op& op);

}  // namespace graphopt::ir
