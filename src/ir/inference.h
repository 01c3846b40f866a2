#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "base/fail.h"
#include "ir/constant.h"
#include "ir/op.h"
#include "ir/type.h"

namespace graphopt::ir {

/// What is known of a value before the run.
struct Fact {
  Type type;

  /// The elements of a small int64 or bool tensor, which is how shape arithmetic is followed.
  std::optional<Dims> contents;

  ConstantPtr constant;

  static Fact of(ConstantPtr constant);
  static Fact of(Tensor tensor) { return of(std::make_shared<const Constant>(std::move(tensor))); }

  /// Whether every element is known, and then the elements; an empty handle otherwise.
  bool is_known() const;
  Tensor known_tensor() const;
};

/// An op's inputs; null where one is absent.
using Facts = std::span<const Fact* const>;

/// What a shape rule reads and writes.
class Inference {
 public:
  Inference(Facts inputs, std::span<Fact> outputs) : inputs_(inputs), outputs_(outputs) {}

  Facts inputs() const { return inputs_; }
  size_t output_count() const { return outputs_.size(); }

  bool has(size_t input) const { return input < inputs_.size() && inputs_[input] != nullptr; }
  const Type& type(size_t input) const { return inputs_[input]->type; }
  ElementType element(size_t input) const { return inputs_[input]->type.element(); }
  const Dims& dims(size_t input) const { return inputs_[input]->type.dims(); }
  size_t rank(size_t input) const { return dims(input).size(); }

  /// An integer input's elements, as far as they are known.
  std::optional<Dims> contents(size_t input) const;
  std::optional<Ints> ints(size_t input) const;
  Tensor known_tensor(size_t input) const { return inputs_[input]->known_tensor(); }

  /// The length of an input that must be a list, if that is static.
  std::optional<size_t> list_length(size_t input) const;

  /// The one element of an integer input that is a size; an unknown if it is not known.
  Dim size_in(size_t input) const;

  // These ignore an absent input.
  void require_rank(size_t input, size_t rank) const;
  void require_scalar(size_t input) const;
  void require_dims(size_t input, const Dims& wanted) const;

  void set_type(Type type, size_t output = 0) { outputs_[output].type = std::move(type); }
  void set_kind(ValueKind kind) { set_type(Type::without_rank(outputs_[0].type.element(), kind)); }
  void set_dims(Dims dims, size_t output = 0);
  void set_unknown_dims(size_t rank, size_t output = 0);

  /// States the elements of output 0, whose dimensions are set. Ignored unless it is small, and int64 or
  /// bool.
  void set_contents(Dims contents);

  template <class... Args>
  [[noreturn]] void reject(Pattern<Args...> pattern, const Args&... arguments) const {
    fail<Args...>(ErrorCode::InvalidModel, pattern, arguments...);
  }

  /// The better known of two sizes that must be equal. Rejects them if they cannot be.
  Dim unify(const Dim& a, const Dim& b, std::string_view what) const;

 private:
  Facts inputs_;
  std::span<Fact> outputs_;
};

/// Whether it is a tensor so small and so typed that inference follows its elements.
bool can_have_contents(const Type& type);

/// Checks the inputs against the op's signature and applies its shape rule.
std::vector<Fact> infer(const Op& op, Facts inputs, size_t output_count);

/// The same, but it does not follow elements through data movement, which takes far longer than the rule.
std::vector<Fact> infer_types(const Op& op, Facts inputs, size_t output_count);

/// The same for actual tensors, which makes every type static, except those of a dynamic op.
std::vector<Type> infer_from_tensors(const Op& op, std::span<const Tensor> inputs, size_t output_count);

/// Runs the reference kernel, into the given tensors or into new ones.
void compute(const Op& op, std::span<const Tensor> inputs, Outputs outputs);
std::vector<Tensor> evaluate(const Op& op, std::span<const Tensor> inputs, size_t output_count);

}  // namespace graphopt::ir
