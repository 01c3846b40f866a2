#include <graphopt/any_value.h>

#include "base/fail.h"

namespace graphopt {
namespace {

[[noreturn]] void refuse(const AnyValue& value, std::string_view wanted) {
  fail(ErrorCode::InvalidArgument, "the value is {}, not a {}",
       value.is_tensor()     ? "a tensor"
       : value.is_sequence() ? "a sequence"
       : value.is_map()      ? "a map"
                             : "an empty optional",
       wanted);
}

}  // namespace

const Tensor& AnyValue::tensor() const {
  if (!is_tensor()) refuse(*this, "tensor");
  return tensor_;
}

const std::vector<Tensor>& AnyValue::sequence() const {
  if (!is_sequence()) refuse(*this, "sequence");
  return *sequence_;
}

const MapValue& AnyValue::map() const {
  if (!is_map()) refuse(*this, "map");
  return *map_;
}

}  // namespace graphopt
