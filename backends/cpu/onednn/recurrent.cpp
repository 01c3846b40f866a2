#include "ops/recurrent/recurrent.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "cpu/onednn/recurrent_layer.h"
#include "cpu/ops/common/finite_guard.h"
#include "cpu/select/layouts.h"
#include "platform/memory.h"
#include "reference/backend.h"
#include "target/tasks.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

using ops::Recurrent;

const Recurrent& recurrent_op(const Node& node) { return dynamic_cast<const Recurrent&>(node.op()); }

/// The most time steps for one call of oneDNN, which nothing can interrupt.
int64_t longest_chunk(const Node& node) {
  constexpr int64_t kMultiplyAdds = int64_t{1} << 28;
  constexpr int64_t kMultiplyAddsPerStep = int64_t{1} << 14;  // Stands for a step's fixed costs.
  constexpr int64_t kRowsAtMemorySpeed = 4;                   // Fewer take as long as these.
  constexpr int64_t kLeastRows = 128;  // A chunk's inputs are one GEMM, which fewer would slow.
  const ir::Dims& weights = node.input(Recurrent::Weights)->dims();
  const int64_t batch = node.output()->dims()[2].value();
  const int64_t per_row = weights[1].value() * (weights[2] + node.output()->dims()[3]).value();
  return std::max(kMultiplyAdds / (per_row + kMultiplyAddsPerStep / kRowsAtMemorySpeed) /
                      std::max(batch, kRowsAtMemorySpeed),
                  divide_up(kLeastRows, batch));
}

/// Runs each direction as chunks of time steps, which hand on the states. It can stop between them, and a few
/// primitives serve every sequence length.
class ChunkedRecurrent final : public target::Kernel {
 public:
  /// Chunks of these `lengths`, each taken as often as it fits, must add up to any length that is bound.
  ChunkedRecurrent(const Node& node, const ir::Ints& lengths, Workers workers)
      : directions_(recurrent_op(node).directions()),
        is_reverse_(recurrent_op(node).direction == Recurrent::Direction::Reverse),
        states_(recurrent_op(node).cell() == Recurrent::Cell::Lstm ? 2 : 1),
        input_bytes_(row_bytes(node, node.input(Recurrent::Weights)->dims()[2])),
        state_bytes_(row_bytes(node, node.output()->dims()[3])),
        threads_(workers.threads()) {
    for (size_t direction = 0; direction < directions_; ++direction) {
      for (const int64_t length : lengths) {
        chunks_.push_back(
            {direction, static_cast<size_t>(length),
             onednn::lower_recurrent_chunk(node, static_cast<int64_t>(direction), length, workers)});
      }
    }
    info_ = chunks_.front().kernel->info();
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t steps = operands.output().dims()[0].value();
    std::vector<Stretch> stretches;
    size_t chunk_scratch_bytes = 0;
    std::array<size_t, 2> covered{};  // For each direction.
    for (const Chunk& chunk : chunks_) {
      const size_t first = covered[chunk.direction];
      const size_t end = steps - (steps - first) % chunk.steps;
      if (end == first) continue;
      std::optional<BoundKernel> bound = chunk.kernel->bind(operands);
      if (!bound) return std::nullopt;
      chunk_scratch_bytes = std::max(chunk_scratch_bytes, target::total_scratch_bytes(*bound, threads_));
      stretches.push_back({&chunk, first, end, *std::move(bound)});
      covered[chunk.direction] = end;
    }
    BoundKernel bound =
        target::opaque_phase([this, steps, stretches = std::move(stretches)](const KernelCall& call) mutable {
          for (Stretch& stretch : stretches) {
            if (stretch.first == 0) load_states(call, stretch.chunk->direction);
            for (size_t done = stretch.first; done < stretch.end; done += stretch.chunk->steps)
              run_chunk(call, stretch, done, steps);
            if (stretch.end == steps) store_states(call, stretch.chunk->direction);
          }
        });
    bound.scratch_bytes = chunk_scratch_offset() + chunk_scratch_bytes;
    return bound;
  }

 private:
  struct Chunk {
    size_t direction;
    size_t steps;
    KernelPtr kernel;
  };

  /// The steps that chunks of one length cover, counted in their direction.
  struct Stretch {
    const Chunk* chunk;
    size_t first;
    size_t end;
    BoundKernel bound;
  };

  static size_t row_bytes(const Node& node, const ir::Dim& width) {
    return (node.output()->dims()[2] * width).value() * sizeof(float);
  }

  // Scratch memory has the states before a chunk, those after it, its results if two directions must be
  // interleaved, and the primitive's own.
  size_t state_offset(size_t state) const { return state * round_up(state_bytes_, kAlignment); }
  size_t results_offset() const { return state_offset(2 * states_); }
  size_t chunk_scratch_offset() const {
    return results_offset() +
           (directions_ == 1 ? 0 : round_up(chunks_.front().steps * state_bytes_, kAlignment));
  }

  void load_states(const KernelCall& call, size_t direction) const {
    for (size_t state = 0; state < states_; ++state) {
      const size_t input = Recurrent::FirstHidden + state;
      std::byte* own = call.scratch + state_offset(state);
      if (input < call.inputs.size() && call.inputs[input] != nullptr) {
        std::memcpy(own, call.inputs[input] + direction * state_bytes_, state_bytes_);
      } else {
        std::memset(own, 0, state_bytes_);
      }
    }
  }

  void store_states(const KernelCall& call, size_t direction) const {
    for (size_t state = 0; state + 1 < call.outputs.size(); ++state)
      std::memcpy(call.outputs[state + 1] + direction * state_bytes_, call.scratch + state_offset(state),
                  state_bytes_);
  }

  void run_chunk(const KernelCall& call, Stretch& stretch, size_t done, size_t steps) const {
    const Chunk& chunk = *stretch.chunk;
    const size_t time = is_reverse_ || chunk.direction == 1 ? steps - done - chunk.steps : done;
    std::byte* const results = call.outputs[0] + (time * directions_ + chunk.direction) * state_bytes_;
    std::array<const std::byte*, Recurrent::Peepholes> inputs{call.inputs[Recurrent::X] +
                                                              time * input_bytes_};
    std::array<std::byte*, 3> outputs{directions_ == 1 ? results : call.scratch + results_offset()};
    for (size_t state = 0; state < states_; ++state) {
      inputs[Recurrent::FirstHidden + state] = call.scratch + state_offset(state);
      outputs[state + 1] = call.scratch + state_offset(states_ + state);
    }
    target::run_phases(stretch.bound, {inputs, outputs, call.scratch + chunk_scratch_offset()}, threads_);
    for (size_t state = 0; state < states_; ++state)
      std::memcpy(call.scratch + state_offset(state), outputs[state + 1], state_bytes_);
    for (size_t step = 0; directions_ > 1 && step < chunk.steps; ++step)
      std::memcpy(results + step * directions_ * state_bytes_, outputs[0] + step * state_bytes_,
                  state_bytes_);
  }

  size_t directions_;
  bool is_reverse_;
  size_t states_;
  size_t input_bytes_;  // Of one time step.
  size_t state_bytes_;  // Of one direction.
  int threads_;
  std::vector<Chunk> chunks_;  // By direction, and then longest first.
};

/// A short layer of fixed sizes is one primitive. A free length is made up of powers of two.
KernelPtr lower_in_chunks(const Node& node, Workers workers) {
  constexpr int64_t kLongestFreeChunk = 128;
  const ir::Dim& steps = node.output()->dims()[0];
  const int64_t longest = longest_chunk(node);
  ir::Ints lengths;
  if (!steps.is_static()) {
    for (auto length = std::bit_floor<uint64_t>(std::min(longest, kLongestFreeChunk)); length > 0;
         length /= 2)
      lengths.push_back(static_cast<int64_t>(length));
  } else if (steps.value() <= longest) {
    return onednn::lower_recurrent(node, workers);
  } else {
    lengths.push_back(longest);
    if (const int64_t rest = steps.value() % longest; rest > 0) lengths.push_back(rest);
  }
  return std::make_unique<ChunkedRecurrent>(node, lengths, workers);
}

bool has_full_lengths(const Node& node) {
  const ir::Value* lengths = node.input(Recurrent::Lengths);
  if (lengths == nullptr) return true;
  const Tensor known = lengths->fact().known_tensor();
  return known && node.output()->dims()[0].is_static() &&
         read_elements<int64_t>(known) == ir::Ints(known.size(), node.output()->dims()[0].value());
}

std::optional<LayoutOffer> offer_onednn_recurrent(const Node& node, Layout region,
                                                  const KernelContext& /*context*/) {
  const auto* op = dynamic_cast<const Recurrent*>(&node.op());
  if (op == nullptr || region != Layout::Plain || node.output()->type().element() != ElementType::Float32)
    return std::nullopt;
  const auto has = [&](size_t input) { return node.input(input) != nullptr; };
  const bool is_usual =
      op->has_usual_activations() && !op->clip && !op->input_forget && !has(Recurrent::Peepholes) &&
      (op->cell() != Recurrent::Cell::Lstm || has(Recurrent::FirstHidden) == has(Recurrent::FirstCell));
  const ir::Dims& dims = node.output()->dims();
  const bool fits = is_usual && dims[2].is_static() && dims[3].is_static() && has_full_lengths(node) &&
                    is_fixed(node.input(Recurrent::Weights)) && is_fixed(node.input(Recurrent::Recurrence)) &&
                    is_fixed(node.input(Recurrent::Bias));
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

// oneDNN's gates turn NaN into a number.
KernelPtr make_onednn_recurrent(const Node& node, const KernelContext& context) {
  return guard_finite(lower_in_chunks(node, context.workers), varying_inputs(node), reference::lower(node),
                      context.workers);
}

}  // namespace

const KernelDef kOneDnnRecurrent{
    .offer = offer_onednn_recurrent, .make = make_onednn_recurrent, .takes_free_sizes = true};

}  // namespace graphopt::cpu
