#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "gpu/codegen/writer.h"

namespace graphopt::gpu::codegen {

struct SortEntry {
  std::string key;
  Index position;  ///< In its row, before the sort.
};

/// A list of entries in scratch memory.
class SortEntries {
 public:
  SortEntries(LaunchSequence& sequence, ElementType key_type, const Extent& count);

  void store(Writer& writer, const Index& slot, const SortEntry& entry) const;

  /// It reads nothing unless the condition holds.
  std::string key(Writer& writer, const Index& slot, std::string condition = {}) const;
  Index position(Writer& writer, const Index& slot) const;

 private:
  Position at(const Index& slot) const { return Position().with(slot, Walk(keys_)); }

  TensorView keys_;
  TensorView positions_;
};

/// A stable sort of each row by ascending keys, which finds only the first `kept` entries.
struct Sort {
  Extent rows;
  Extent length;
  Extent kept;
  ElementType key_type;  ///< UInt32 or UInt64.

  std::function<std::string(Writer&, const Index& row, const Index& position)> key;
  std::function<void(Writer&, const Index& row, const Index& rank, const SortEntry&)> emit;

  void add_launches(LaunchSequence& sequence) const;
};

/// For a sort of this many entries in all; empty if its indices suffice.
std::string sort_refusal(int64_t entries);

}  // namespace graphopt::gpu::codegen
