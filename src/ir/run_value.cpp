#include "ir/run_value.h"

#include "base/fail.h"

namespace graphopt::ir {

RunValue::RunValue(const AnyValue& value) {
  if (value.is_tensor()) tensor_ = value.tensor();
  if (value.is_sequence()) sequence_.emplace(value.sequence());
  if (value.is_map()) map_ = std::make_shared<const MapValue>(value.map());
}

AnyValue RunValue::to_any() const {
  if (map_) return *map_;
  return sequence_ ? AnyValue(sequence_->tensors()) : AnyValue(tensor_);
}

void RunValue::refuse(std::string_view wanted) const {
  const std::string_view other = is_tensor() ? "a tensor" : map_ ? "a map" : "a sequence";
  fail(ErrorCode::InvalidArgument, "the value is {}, not a {}", has_value() ? other : "an empty optional",
       wanted);
}

const Tensor& RunValue::tensor() const {
  if (!is_tensor()) refuse("tensor");
  return tensor_;
}

const Sequence& RunValue::sequence() const {
  if (!sequence_) refuse("sequence");
  return *sequence_;
}

const MapValue& RunValue::map() const {
  if (!map_) refuse("map");
  return *map_;
}

}  // namespace graphopt::ir
