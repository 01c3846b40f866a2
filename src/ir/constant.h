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

/// A matrix that prepacking copied unchanged, into rows of adjacent elements. All fields count elements.
struct CopiedBlock {
  size_t rows;
  size_t columns;
  size_t packed;
  size_t packed_row_step;
  size_t plain;
  size_t plain_row_step;
  size_t plain_column_step;
};

/// A constant, rearranged into the layout that some kernel reads.
struct PrepackedWeight {
  std::shared_ptr<const std::byte> bytes;

  /// All that a kernel may read. A compiled file stores these bytes as they are and reads them back to a
  /// kAlignment boundary, so they must hold no addresses, and padding must be zeroed.
  size_t size = 0;

  /// Rebuilds the original tensor, bit for bit. Empty if prepacking loses information.
  std::function<Tensor()> unpack;

  /// The copies that `unpack` makes, if it does nothing else. A compiled file stores them instead of the
  /// original tensor.
  std::function<std::vector<CopiedBlock>()> blocks;
};

/// An immutable tensor and its prepacked weights, shared by all graphs and plans of a session. Thread-safe.
class Constant {
 public:
  /// Produces the original tensor whenever it is needed and not resident.
  using Source = std::function<Tensor()>;

  explicit Constant(Tensor tensor) : type_(Type::of(tensor)), original_(std::move(tensor)) {}
  Constant(Type type, Source source) : type_(std::move(type)), source_(std::move(source)) {}

  const Type& type() const { return type_; }

  /// The original tensor. If it is not resident, it is fetched or unpacked again.
  Tensor tensor() const;

  /// The same, for a caller that keeps the tensor. It stays resident, so that all callers share one copy.
  Tensor pinned_tensor() const;
  bool is_pinned() const;

  /// The prepacked weight called `key`, which `pack` makes the first time. The key and this constant alone
  /// must decide its bytes, even in another process. If it can be unpacked, the original is released.
  std::shared_ptr<const std::byte> prepacked(const std::string& key,
                                             absl::FunctionRef<PrepackedWeight(const Tensor&)> pack) const;

  /// The prepacked weights that exist now, by key.
  std::map<std::string, PrepackedWeight> prepacked_weights() const;

  /// Adds a weight that was prepacked earlier, unless the key is taken.
  void add_prepacked(const std::string& key, PrepackedWeight weight) const;

  /// Frees the prepacked weights that no kernel holds.
  void drop_unused_prepacked() const;

  /// Call this when nothing more will be compiled from the constant. Frees the original tensor, unless it is
  /// pinned or small enough for a report to show.
  void release_original() const;

 private:
  struct Entry {
    PrepackedWeight weight;
    std::weak_ptr<const std::byte> lease;  // Alive while a kernel holds the weight.
  };

  Tensor fetch() const;

  Type type_;
  mutable std::mutex mutex_;
  mutable Tensor original_;
  mutable bool pinned_ = false;
  Source source_;
  mutable std::map<std::string, Entry> prepacked_;
};

using ConstantPtr = std::shared_ptr<const Constant>;

}  // namespace graphopt::ir
