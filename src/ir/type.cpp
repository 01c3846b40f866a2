#include "ir/type.h"

#include <algorithm>

#include "base/fail.h"
#include "tensor/sizes.h"

namespace graphopt::ir {

void check_rank(size_t rank) {
  if (rank > kMaxRank) fail(ErrorCode::Unsupported, "rank {} is past the limit of {}", rank, kMaxRank);
}

void check_dims(const Dims& dims) {
  check_rank(dims.size());
  SmallVector<int64_t, 8> known;
  for (const Dim& dim : dims) known.push_back(dim.is_static() ? dim.value() : 1);
  if (const std::string_view fault = shape_fault(known); !fault.empty()) {
    fail(ErrorCode::InvalidModel, "the shape {} {}", dims, fault);
  }
}

std::string_view to_string(Layout layout) {
  switch (layout) {
    case Layout::ChannelsLast:
      return "nhwc";
    case Layout::Blocked8:
      return "nChw8c";
    case Layout::Blocked16:
      return "nChw16c";
    case Layout::Plain:
      break;
  }
  return "nchw";
}

std::string_view to_string(Storage storage) {
  if (storage == Storage::Host) return "host";
  if (storage == Storage::DeviceBFloat16) return "devicebf16";
  return storage == Storage::Device ? "device" : "device16";
}

int64_t block_size(Layout layout) {
  if (layout == Layout::Blocked8) return 8;
  return layout == Layout::Blocked16 ? 16 : 1;
}

bool Type::is_static() const { return has_rank_ && std::ranges::all_of(dims_, &Dim::is_static); }

bool Type::is_empty() const {
  return std::ranges::any_of(dims_, [](const Dim& dim) { return dim == 0; });
}

Type Type::typical() const {
  double room = 0x1p32;  // In elements, so that no estimate overflows.
  for (const Dim& dim : dims_) room /= dim.is_static() ? std::max(static_cast<double>(dim.value()), 1.0) : 1;
  Type type = *this;
  for (Dim& dim : type.dims_) {
    if (dim.is_static()) continue;
    dim = std::max<int64_t>(std::min(dim.typical(), static_cast<int64_t>(room)), 1);
    room /= static_cast<double>(dim.value());
  }
  return type;
}

Dim Type::symbolic_bytes() const {
  if (is_static()) return static_cast<int64_t>(byte_size());
  Dim bits = static_cast<int64_t>(bit_width(stored_element()));
  for (size_t axis = 0; axis < rank(); ++axis) {
    const int64_t block = axis == 1 ? block_size(layout_) : 1;
    bits = bits * (block == 1 ? dims_[axis] : dims_[axis].ceil_divide(block) * block);
  }
  return bits.ceil_divide(8);
}

Shape Type::shape() const {
  auto shape = static_values(dims_);
  if (!has_rank_ || !shape) fail(ErrorCode::Internal, "the type {} is not static", *this);
  return *std::move(shape);
}

Shape Type::physical_shape() const {
  Shape physical = shape();
  if (layout_ == Layout::ChannelsLast) {
    std::rotate(physical.begin() + 1, physical.begin() + 2, physical.end());
  } else if (layout_ != Layout::Plain) {
    physical[1] = divide_up(physical[1], block_size(layout_));
    physical.push_back(block_size(layout_));
  }
  return physical;
}

size_t Type::byte_size() const {
  if (!is_static()) fail(ErrorCode::Internal, "the type {} is not static", *this);
  size_t count = 1;
  for (size_t axis = 0; axis < rank(); ++axis)
    count *= round_up(dims_[axis].value(), axis == 1 ? block_size(layout_) : 1);
  return storage_bytes(stored_element(), count);
}

Type Type::with_layout(Layout layout) const {
  Type type = *this;
  type.layout_ = layout;
  return type;
}

Type Type::with_storage(Storage storage) const {
  Type type = *this;
  type.storage_ = storage;
  return type;
}

bool Type::contradicts(const Type& other) const {
  if (element_ != other.element_ || kind_ != other.kind_ || key_ != other.key_) return true;
  if (!has_rank_ || !other.has_rank_) return false;
  return !std::ranges::equal(dims_, other.dims_,
                             [](const Dim& a, const Dim& b) { return !a.differs_from(b); });
}

Type Type::refined_by(const Type& other) const {
  if (!has_rank_) return other.with_layout(layout_).with_storage(storage_);
  if (!other.has_rank_) return *this;
  Type refined = *this;
  for (size_t axis = 0; axis < rank(); ++axis) {
    const Dim& offered = other.dims_[axis];
    // Each inference makes new unknowns, so taking them would never reach a fixed point.
    if (!dims_[axis].is_static() && !offered.mentions_unknown()) refined.dims_[axis] = offered;
  }
  return refined;
}

std::string layout_suffix(const Type& type) {
  return (type.layout() == Layout::Plain ? "" : text("@{}", type.layout())) +
         (type.is_on_device() ? text("@{}", type.storage()) : "");
}

std::string to_string(const Type& type) {
  if (type.holds_maps()) {
    const std::string map = text("map({},{})", type.key(), type.element());
    return type.kind() == ValueKind::Map ? map : text("sequence({})", map);
  }
  if (!type.is_tensor()) {
    const std::string held =
        type.holds_sequence() ? text("sequence({})", type.element()) : text("{}", type.element());
    return type.is_optional() ? text("optional({})", held) : held;
  }
  return text("{}{}{}", type.element(), type.has_rank() ? to_string(type.dims()) : "[*]",
              layout_suffix(type));
}

}  // namespace graphopt::ir
