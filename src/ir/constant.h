#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "ir/type.h"
#include "support/function_ref.h"

namespace graphopt::ir {

/// A constant in the order that some kernel wants.
struct PackedForm {
  std::shared_ptr<const std::byte> bytes;

  /// Rebuilds the plain tensor, bit for bit. Empty if packing loses something.
  std::function<Tensor()> unpack;
};

/// An immutable tensor with its packed forms, shared by all graphs and plans of a session. Thread-safe.
class Constant {
 public:
  explicit Constant(Tensor tensor) : type_(Type::of(tensor)), plain_(std::move(tensor)) {}

  const Type& type() const { return type_; }

  /// The plain tensor, unpacked anew if only a packed form is resident.
  Tensor tensor() const;

  /// The same, for a reader that keeps it: from now on it stays resident, so that all share one copy.
  Tensor pinned_tensor() const;

  /// The form called `key`; `pack` makes it the first time. A form that can be unpacked displaces the
  /// plain tensor.
  std::shared_ptr<const std::byte> packed(const std::string& key,
                                          FunctionRef<PackedForm(const Tensor&)> pack) const;

 private:
  Tensor plain_or_unpacked() const { return plain_ ? plain_ : unpack_(); }

  Type type_;
  mutable std::mutex mutex_;
  mutable Tensor plain_;
  mutable bool pinned_ = false;
  mutable std::function<Tensor()> unpack_;
  mutable std::map<std::string, std::shared_ptr<const std::byte>> forms_;
};

using ConstantPtr = std::shared_ptr<const Constant>;

}  // namespace graphopt::ir
