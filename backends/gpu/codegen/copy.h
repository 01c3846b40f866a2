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

  bool is_empty() const { return count_of(to.shape) == 0; }

  /// The elements that a work-item can move at once, along the order of `to`.
  int64_t lanes() const;

  void write(Writer& writer, const Position& at) const;
};

/// Passes through local memory where the two sides lie in different orders.
Launch copy_launch(std::string label, const Copy& copy);

enum class Whole : uint8_t { Source, Target };

/// The byte offset at which each part could lie within the whole tensor, or kNoOffset. Empty if none
/// can.
std::vector<size_t> aliasing_offsets(std::span<const Copy> parts, Whole whole);

/// The parts of a Concat or a Split, many to a launch. One that has an aliasing offset is left alone if it
/// already lies there.
std::vector<Launch> part_launches(const std::string& label, std::vector<Copy> parts, Whole whole);

}  // namespace graphopt::gpu::codegen
