#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpu/codegen/writer.h"

namespace graphopt::gpu::codegen {

/// A tensor as rows that are each reduced to one result.
struct Rows {
  Walk rows;
  Walk along;

  /// Whether neighbours in memory belong to one row.
  bool lie_along;

  /// The steps along a row that a work-item takes at once. Several need Walk::reads_as_float4().
  int64_t lanes = 1;

  /// With more elements for each work-item, a row gets more work-items. A longer run of additions in one
  /// float32 gathers too much rounding.
  int64_t longest_share = 256;

  /// Both walks follow the view's order in memory.
  static Rows of(const TensorView& view, const std::vector<bool>& reduced);

  /// The work-items that share a row: a power of two.
  int64_t items_per_row() const;
};

/// Gives each row some work-items of a work-group, its members, placed so that neighbouring work-items read
/// neighbouring elements. Partial results meet in a fixed order, so they repeat bit for bit.
class RowReducer {
 public:
  /// Sets the grid.
  RowReducer(Writer& writer, Rows rows);

  /// This work-item's row. In the last group it may lie past the end, so it is used only within the calls
  /// below.
  const Position& row() const { return row_; }

  /// Runs `body` for this work-item's share of the row, with the element's number in it.
  void for_share(absl::FunctionRef<void(const Position&, const Index&)> body) const;

  /// The same in an unrolled loop, with the number of the turn, which can thus index an array in registers.
  void for_turns(absl::FunctionRef<void(const Position&, const Index&)> body) const;

  /// As many as the longest row of the class takes.
  int64_t turns() const;

  void for_all_members(Writer::Body body) const { writer_.when(has_row_, body); }
  void for_leader(Writer::Body body) const;

  struct Variable {
    std::string type;
    std::string name;
  };

  /// Leaves the row's result in each member's variables. `merge` takes in the values of another member.
  void combine(const std::vector<Variable>& variables, absl::FunctionRef<void(const Values&)> merge) const;

  /// Reduces `term` over the row, with a formula of $0 and $1. Returns the result's name.
  std::string reduce(const std::string& type, std::string_view formula, std::string_view neutral,
                     absl::FunctionRef<std::string(const Position&)> term) const;

  std::string sum(absl::FunctionRef<std::string(const Position&)> term) const {
    return reduce("float", "$0 + $1", "0", term);
  }

 private:
  Writer& writer_;
  Rows rows_;
  int64_t size_;
  int64_t rows_per_group_;
  int64_t pitch_;  // From one member's work-item to the next one's.
  Index member_;
  Index leader_;  // Its work-item.
  Position row_;
  std::string has_row_;
};

}  // namespace graphopt::gpu::codegen
