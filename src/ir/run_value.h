#pragma once

#include <graphopt/any_value.h>

#include <optional>
#include <string_view>
#include <utility>

#include "ir/dynamic_op.h"
#include "ir/sequence.h"

namespace graphopt::ir {

/// What passes between the partitions of a run: an AnyValue whose sequence is cheap to change.
class RunValue {
 public:
  RunValue() = default;
  RunValue(Tensor tensor) : tensor_(std::move(tensor)) {}
  RunValue(Sequence sequence) : sequence_(std::move(sequence)) {}
  RunValue(MapValue map) : map_(std::make_shared<const MapValue>(std::move(map))) {}
  explicit RunValue(const AnyValue& value);

  AnyValue to_any() const;

  bool has_value() const { return is_tensor() || is_sequence() || map_ != nullptr; }
  bool is_tensor() const { return static_cast<bool>(tensor_); }
  bool is_sequence() const { return sequence_.has_value(); }

  /// Each throws if the value is something else.
  const Tensor& tensor() const;
  const Sequence& sequence() const;
  const MapValue& map() const;

 private:
  [[noreturn]] void refuse(std::string_view wanted) const;

  Tensor tensor_;
  std::optional<Sequence> sequence_;
  std::shared_ptr<const MapValue> map_;
};

}  // namespace graphopt::ir
