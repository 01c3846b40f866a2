#pragma once

#include <graphopt/any_value.h>
#include <graphopt/tensor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/dim.h"

namespace graphopt::ir {

inline constexpr size_t kMaxRank = 32;

// These refuse what no tensor can have: too many dimensions, a negative one, too many elements.
void check_rank(size_t rank);
void check_dims(const Dims& dims);

/// How a tensor with logical dimensions [batch, channels, spatial...] lies in memory.
enum class Layout : uint8_t {
  Plain,         ///< Row-major, in the logical order.
  ChannelsLast,  ///< [batch, spatial..., channels]
  Blocked8,      ///< [batch, channels / 8, spatial..., 8], padded with zeros.
  Blocked16,
};

inline constexpr Layout kLayouts[] = {Layout::Plain, Layout::ChannelsLast, Layout::Blocked8,
                                      Layout::Blocked16};

std::string_view to_string(Layout layout);

/// The channels in a block; 1 if the layout has no blocks.
int64_t block_size(Layout layout);

/// Which memory holds a tensor.
enum class Storage : uint8_t {
  Host,
  Device,
  DeviceHalf,      ///< Float32 elements, rounded to float16 between one step and the next.
  DeviceBFloat16,  ///< Likewise, to bfloat16.
};

inline constexpr Storage kStorages[] = {Storage::Host, Storage::Device, Storage::DeviceHalf,
                                        Storage::DeviceBFloat16};

std::string_view to_string(Storage storage);

class Type {
 public:
  Type() = default;
  Type(ElementType element, std::optional<Dims> dims, Layout layout = Layout::Plain)
      : element_(element),
        layout_(layout),
        has_rank_(dims.has_value()),
        dims_(std::move(dims).value_or(Dims{})) {}

  static Type of(const Tensor& tensor) { return {tensor.type(), to_dims(tensor.shape())}; }

  /// Nothing is known of the shapes in a sequence or an optional.
  static Type without_rank(ElementType element, ValueKind kind = ValueKind::Tensor) {
    Type type(element, std::nullopt);
    type.kind_ = kind;
    return type;
  }

  static Type map(ElementType key, ElementType element, ValueKind kind = ValueKind::Map) {
    Type type = without_rank(element, kind);
    type.key_ = key;
    return type;
  }

  ValueKind kind() const { return kind_; }
  bool is_tensor() const { return kind_ == ValueKind::Tensor; }
  bool is_optional() const {
    return kind_ == ValueKind::OptionalTensor || kind_ == ValueKind::OptionalSequence;
  }
  bool holds_sequence() const { return kind_ == ValueKind::Sequence || kind_ == ValueKind::OptionalSequence; }
  bool holds_maps() const { return kind_ == ValueKind::Map || kind_ == ValueKind::MapSequence; }
  Type without_rank() const { return map(key_, element_, kind_); }

  ElementType element() const { return element_; }
  ElementType key() const { return key_; }
  Layout layout() const { return layout_; }
  Storage storage() const { return storage_; }
  bool is_on_device() const { return storage_ != Storage::Host; }
  ElementType stored_element() const {
    if (storage_ == Storage::DeviceBFloat16) return ElementType::BFloat16;
    return storage_ == Storage::DeviceHalf ? ElementType::Float16 : element_;
  }
  bool has_rank() const { return has_rank_; }

  /// The logical dimensions, whatever the layout. Empty if the rank is unknown.
  const Dims& dims() const { return dims_; }
  size_t rank() const { return dims_.size(); }

  bool is_static() const;

  /// Whether it provably has no elements.
  bool is_empty() const;

  /// A static type with the typical value of each size, for estimates. It needs a rank.
  Type typical() const;

  /// As byte_size(), for any type that has a rank.
  Dim symbolic_bytes() const;

  // These three need a static type.
  Shape shape() const;
  /// The dimensions in the order in which they lie in memory, with the block last.
  Shape physical_shape() const;
  size_t byte_size() const;

  Type with_layout(Layout layout) const;
  Type with_storage(Storage storage) const;

  /// Plain and on the host.
  Type logical() const { return with_layout(Layout::Plain).with_storage(Storage::Host); }

  /// Whether both have a rank and provably the same dimensions.
  bool same_dims(const Type& other) const { return has_rank_ && other.has_rank_ && dims_ == other.dims_; }

  /// Whether no tensor can have both types. Layout and storage are not compared.
  bool contradicts(const Type& other) const;

  /// The better of two descriptions of one tensor, dimension by dimension. Keeps this layout and storage.
  Type refined_by(const Type& other) const;

  friend bool operator==(const Type&, const Type&) = default;

 private:
  ElementType element_ = ElementType::Undefined;
  ElementType key_ = ElementType::Undefined;
  ValueKind kind_ = ValueKind::Tensor;
  Layout layout_ = Layout::Plain;
  Storage storage_ = Storage::Host;
  bool has_rank_ = false;
  Dims dims_;
};

/// "@nhwc@device"; empty for a plain tensor on the host.
std::string layout_suffix(const Type& type);

/// "float32[N,64,56,56]@nhwc"; "float32[*]" if the rank is unknown; "optional(sequence(int64))";
/// "map(string,float32)".
std::string to_string(const Type& type);

}  // namespace graphopt::ir
