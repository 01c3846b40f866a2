#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gpu/codegen/writer.h"

// Moving elements: bit for bit, unless one side stores halves and the other does not.

namespace graphopt::gpu::codegen {

/// Two views of one space.
struct Copy {
  Source from;
  TensorView to;

  /// What `to` receives outside the bounds of `from`; with an empty handle, zero.
  Tensor fill;

  /// The elements that a work-item can move at once, along the order of `to`.
  int64_t lanes() const;

  void write(Writer& writer, const Position& at) const;
};

/// Passes through local memory where the two sides lie in different orders.
Launch copy_launch(std::string label, const Copy& copy);

/// The parts of a Concat or a Split, many to a launch. With `may_be_in_place`, a part that already lies where
/// it belongs is left alone.
std::vector<Launch> part_launches(const std::string& label, std::span<const Copy> parts,
                                  bool may_be_in_place);

/// The byte offset at which each part could lie within the whole tensor; empty unless all can.
std::vector<size_t> aliasing_offsets(std::span<const Copy> parts, bool whole_is_source);

}  // namespace graphopt::gpu::codegen
