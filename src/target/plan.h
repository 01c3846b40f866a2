#pragma once

#include <graphopt/report.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "ir/graph.h"
#include "target/kernel.h"
#include "target/size_program.h"
#include "target/stripes.h"

namespace graphopt::target {

inline constexpr size_t kNoBuffer = SIZE_MAX;

enum class MemorySpace : uint8_t {
  Arena,     ///< At the offset `position` in the host's or the device's arena.
  Input,     ///< The caller's input number `position`.
  Output,    ///< The caller's output number `position`.
  Constant,  ///< In `constant`.
  Sizes,     ///< Among the results of the plan's SizeProgram.
  Derived,   ///< Follows from the sizes alone, and is kept until they change.
  DeviceIo,  ///< The device's copy of an input or output, allocated apart so as to be read-only or
             ///< write-only.
};

/// Memory that holds a value and all views of it, or a step's scratch memory.
struct Buffer {
  MemorySpace space;

  // Where sizes are free, these two are for the typical ones, and a Binding has those of a run.
  size_t position = 0;
  size_t bytes = 0;

  const ir::Value* value = nullptr;  ///< Null for scratch memory.
  Tensor constant;
  bool is_on_device = false;

  /// An arena buffer may instead alias a part of another buffer.
  size_t parent = kNoBuffer;
  ir::Dim offset_in_parent;

  /// Whether its offset and strides in the parent are a Window, which its producer states when it is bound.
  bool is_window = false;

  /// Whether it moves on in the parent, by its own size, in each iteration of the plan's loop.
  bool advances = false;

  /// A value with strides leaves gaps among its `bytes`, where other slices of the parent lie.
  Stripes stripes;
};

struct BufferOffset {
  size_t buffer;
  ir::Dim offset;

  friend bool operator==(const BufferOffset&, const BufferOffset&) = default;
};

struct Step {
  const ir::Node* node;
  KernelPtr kernel;

  // Indexes into Plan::buffers, or kNoBuffer.
  SmallVector<size_t, 3> inputs;
  SmallVector<size_t, 1> outputs;
  size_t scratch = kNoBuffer;

  /// Whether its outputs are in place without a call.
  bool is_view = false;

  /// Whether its results follow from the sizes alone, so that it runs only when they have changed.
  bool is_derived = false;

  /// An estimate of its time, if it is too small for threads of its own and may run beside other steps.
  std::optional<double> serial_microseconds;
};

struct StepRange {
  size_t size() const { return end - begin; }
  bool contains(size_t step) const { return begin <= step && step < end; }

  size_t begin = 0;
  size_t end = 0;
};

/// Steps that run once for each image of a batch, or for each few.
struct BatchLoop {
  StepRange steps;
  const ir::Value* batch;
  int64_t images;  ///< In one iteration.
};

/// The room between two blocks of the host's arena, at a step where no other lies between them.
struct ArenaGap {
  std::optional<size_t> below;  ///< Nothing for the arena's start.
  size_t above;
};

/// A block of the host's arena. It starts where the highest of those below it ends, whatever the sizes are.
struct StackedBlock {
  SmallVector<size_t, 2> buffers;  ///< Each after the first overwrites the one before.
  SmallVector<size_t, 2> below;    ///< Earlier blocks, which are in use at the same time.
  size_t first_step;
  size_t last_step;

  /// For scratch memory whose size only a run knows: where it goes instead, if it fits.
  std::vector<ArenaGap> gaps;
};

/// What the compiler hands to a backend: for one class of sizes, the kernels to call in order, and where
/// every value lives.
struct Plan {
  /// Follows the aliases from a buffer to the one that owns the memory.
  BufferOffset root_of(size_t buffer) const {
    BufferOffset root{buffer, 0};
    for (; buffers[root.buffer].parent != kNoBuffer; root.buffer = buffers[root.buffer].parent)
      root.offset = root.offset + buffers[root.buffer].offset_in_parent;
    return root;
  }

  /// The buffers that have a parent, each after it.
  std::vector<size_t> aliases() const;

  /// root_of() each buffer, in linear time.
  std::vector<BufferOffset> roots() const;

  ir::Graph graph;
  SizeProgram sizes;
  int threads = 1;
  std::vector<Step> steps;
  std::optional<BatchLoop> loop;

  /// In order. The steps of each are independent and share no memory, so they may run side by side.
  std::vector<StepRange> groups;

  std::vector<Buffer> buffers;
  std::vector<size_t> results;  ///< The buffer of each graph output.
  std::vector<StackedBlock> host_arena;
  std::vector<ArenaBlock> device_arena;
  size_t device_arena_bytes = 0;
};

}  // namespace graphopt::target
