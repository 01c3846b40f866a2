#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>
#include "ir/type.h"

namespace graphopt::ir {

/// A matrix that packing copied unchanged, to rows of adjacent elements. All of these count elements.
struct CopiedBlock {
  size_t rows;
  size_t columns;
  size_t packed;
  size_t packed_row_step;
  size_t plain;
  size_t plain_row_step;
  size_t plain_column_step;
};

/// A constant in the order that some kernel wants.
struct PrepackedWeight {
  std::shared_ptr<const std::byte> bytes;

  /// All that a kernel may read. The cache stores these bytes as they are and reads them back to a kAlignment
  /// boundary, so they hold no addresses, and padding is zeroed.
  size_t size = 0;

  /// Rebuilds the plain tensor, bit for bit. Empty if packing loses something.
  std::function<Tensor()> unpack;

  /// What `unpack` copies, if it does no more. Stored with the form, it spares a load the plain tensor.
  std::function<std::vector<CopiedBlock>()> blocks;
};

/// An immutable tensor with its packed forms, shared by all graphs and plans of a session. Thread-safe.
class Constant {
 public:
  /// Gives the plain tensor each time that it is wanted and not resident.
  using Source = std::function<Tensor()>;

  explicit Constant(Tensor tensor) : type_(Type::of(tensor)), plain_(std::move(tensor)) {}
  Constant(Type type, Source source) : type_(std::move(type)), source_(std::move(source)) {}

  const Type& type() const { return type_; }

  /// The plain tensor, fetched or unpacked anew if it is not resident.
  Tensor tensor() const;

  /// The same, for a reader that keeps it: from now on it stays resident, so that all share one copy.
  Tensor pinned_tensor() const;

  /// The form called `key`; `pack` makes it the first time. The key and this constant alone must decide the
  /// bytes, also in another process. A form that can be unpacked displaces the plain tensor.
  std::shared_ptr<const std::byte> prepacked(const std::string& key,
                                             absl::FunctionRef<PrepackedWeight(const Tensor&)> pack) const;

  /// The forms that there are now, by their keys.
  std::map<std::string, PrepackedWeight> forms() const;

  /// Takes a form that was packed elsewhere, unless there is one of that key.
  void adopt(const std::string& key, PrepackedWeight form) const;

  /// Frees the forms that no kernel holds.
  void drop_unused_forms() const;

  /// Says that nothing more will be compiled from it. Frees the plain tensor, unless it is pinned or small
  /// enough for a report to show.
  void release_original() const;

 private:
  struct Form {
    PrepackedWeight contents;
    std::weak_ptr<const std::byte> lease;  // What the kernels hold.
  };

  Tensor fetch() const;

  Type type_;
  mutable std::mutex mutex_;
  mutable Tensor plain_;
  mutable bool pinned_ = false;
  Source source_;
  mutable std::map<std::string, Form> forms_;
};

using ConstantPtr = std::shared_ptr<const Constant>;

}  // namespace graphopt::ir
