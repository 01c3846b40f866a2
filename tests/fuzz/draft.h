#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "common/dice.h"
#include "common/graphs.h"
#include "ir/builder.h"

namespace graphopt::fuzz {

using ir::Attributes;
using ir::Ints;
using ir::Value;
using ir::Values;

/// A node is invalid, or its result would hang on rounding. What was added before it stays.
struct Rejected {};

/// A random graph in the making, with its inputs. Each node is computed as it is added, and again on operands
/// with a little noise, which shows ties at discontinuous ops and cancellation before they cause a false
/// alarm.
///
/// Near misses come from here: now and then a constant, an axis or an operand is not the one asked for, and
/// an inner value becomes an output.
class Draft : public test::Dice {
 public:
  explicit Draft(uint64_t seed);

  Ints permutation(size_t rank);
  Shape any_shape(size_t rank);

  /// Whether it may hold 16-bit floats and approximations, and is judged accordingly.
  bool is_coarse() const { return is_coarse_; }
  double tolerance() const { return is_coarse_ ? 1e-2 : 1e-4; }

  /// For a pattern that is too costly to be spoilt: nothing is altered, and no size is free.
  void keep_faithful() { is_faithful_ = true; }

  // The element type of what follows.
  void use(ElementType type) { type_ = type; }
  void use_reals();
  void use_numbers();
  ElementType type() const { return type_; }
  ElementType any_type();

  /// A value that there is already, or a new input.
  Value* tensor(size_t least_rank = 0, size_t most_rank = 4);
  Value* tensor_of(const Shape& wanted);
  Value* input(const Tensor& elements);

  Value* constant(const Tensor& elements);
  /// Mostly a constant.
  Value* weights(const Shape& shape, double low = -1, double high = 1);
  /// Mostly a scalar constant of this number.
  Value* number(double wanted);
  Value* list(const Ints& values);
  /// Mostly that axis, counted from either end.
  int64_t axis(int64_t wanted, const Value* value);
  /// A shape that broadcasts to `shape`, or now and then widens it.
  Shape narrowed(Shape shape);
  /// Sizes as constants, or as read from the shapes of values: each is an axis of `source`, or without one a
  /// number.
  struct Size {
    Value* source;
    int64_t axis_or_size;
  };
  Value* sizes(const std::vector<Size>& all);

  Value* operator()(std::string_view op, Values inputs, const Attributes& attributes = {}) {
    return add(op, std::move(inputs), attributes, 1)[0];
  }
  Values add(std::string_view name, Values inputs, const Attributes& attributes, size_t outputs);

  const Shape& shape(const Value* value) const { return results_.at(value).exact.shape(); }
  int64_t rank(const Value* value) const { return std::ssize(shape(value)); }

  /// Makes outputs of most values that nothing reads.
  std::pair<ir::Graph, NamedTensors> finish() &&;

 private:
  struct Result {
    Tensor exact;
    std::array<Tensor, 3> noisy;
    /// It holds a mask's infinities, or comes from one that does. Only a pattern's own nodes read it.
    bool is_wild = false;
  };

  bool mutates(int one_in) { return !is_faithful_ && chance(one_in); }
  Tensor random_tensor(const Shape& shape, double low, double high);
  Value* random_input(const Shape& shape);
  ir::Dim dim_for(int64_t size);
  Value* remember(Value* value, const Tensor& elements);
  Value* pick(absl::FunctionRef<bool(const Value*)> fits);
  Tensor disturbed(const Tensor& tensor, uint32_t seed, double sign) const;
  std::vector<Result> compute(const ir::Op& op, const Values& inputs, size_t outputs);

  bool is_coarse_;
  bool is_faithful_ = false;
  int free_one_in_;
  ElementType type_ = ElementType::Float32;
  ir::Graph graph_;
  NamedTensors inputs_;
  ir::ValueMap<Result> results_;
  Values pool_;
  std::map<int64_t, bool> is_free_;
};

}  // namespace graphopt::fuzz
