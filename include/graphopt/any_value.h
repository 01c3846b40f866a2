#pragma once

#include <graphopt/export.h>
#include <graphopt/tensor.h>

#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace graphopt {

/// What a model's input or output is.
enum class ValueKind { Tensor, Sequence, OptionalTensor, OptionalSequence, Map, MapSequence };

/// A map, or a sequence of maps that have the same keys, as a classifier's ZipMap gives.
struct MapValue {
  Tensor keys;    ///< A list of int64 or of strings.
  Tensor values;  ///< [keys]; for a sequence, [maps, keys].
};

/// A tensor, a sequence of tensors, maps, or nothing. An optional is its element, or nothing if it has none.
class GRAPHOPT_API AnyValue {
 public:
  AnyValue() = default;
  AnyValue(Tensor tensor) : tensor_(std::move(tensor)) {}
  AnyValue(std::vector<Tensor> sequence)
      : sequence_(std::make_shared<const std::vector<Tensor>>(std::move(sequence))) {}
  /// A template, so that two tensors in braces are a sequence.
  template <class T, std::enable_if_t<std::is_same_v<T, MapValue>, int> = 0>
  AnyValue(T map) : map_(std::make_shared<const MapValue>(std::move(map))) {}

  bool has_value() const noexcept { return is_tensor() || is_sequence() || is_map(); }
  bool is_tensor() const noexcept { return static_cast<bool>(tensor_); }
  bool is_sequence() const noexcept { return sequence_ != nullptr; }
  bool is_map() const noexcept { return map_ != nullptr; }

  /// Each throws if the value is something else.
  const Tensor& tensor() const;
  const std::vector<Tensor>& sequence() const;
  const MapValue& map() const;

 private:
  Tensor tensor_;
  std::shared_ptr<const std::vector<Tensor>> sequence_;
  std::shared_ptr<const MapValue> map_;
};

}  // namespace graphopt
