#include "compile/batch_loop.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <unordered_map>

#include "base/fail.h"
#include "base/rounding.h"
#include "ops/data_movement/batch_loop.h"
#include "platform/memory.h"
#include "target/tasks.h"

namespace graphopt::compiler {
namespace {

bool takes_images(const ir::Node& node) { return node.op().is<ops::TakeImages>(); }

/// The operand that holds one iteration's images.
const ir::Value& images_of(const ir::Node& node) {
  return *(takes_images(node) ? node.output() : node.input(0));
}

const ir::Value& batch_of(const ir::Node& node) {
  return *(takes_images(node) ? node.input(0) : node.output());
}

/// It is called with the address of the iteration's part of the batch.
class ImageCopy final : public target::Kernel {
 public:
  ImageCopy(const ir::Node& node, int threads) : takes_(takes_images(node)), threads_(threads) {
    info_.name = "copy:images";
    if (!takes_) info_.prepacked_inputs = {1};  // Only its shape matters.
  }

  std::optional<target::BoundKernel> bind(const target::Operands& operands) const override {
    constexpr double kBytesPerMicrosecond = 10'000;
    const size_t bytes = (takes_ ? operands.output() : operands.input(0)).byte_size();
    const double microseconds = static_cast<double>(bytes) / kBytesPerMicrosecond;
    const size_t lines = divide_up(bytes, kAlignment);
    if (lines == 0) return target::BoundKernel();
    const size_t piece = divide_up(lines, target::tasks_for(lines, microseconds, threads_)) * kAlignment;
    return target::Phase{.tasks = divide_up(bytes, piece),
                         .microseconds = microseconds,
                         .run = [=](const target::KernelCall& call, const target::Task& task) {
                           const size_t start = task.index * piece;
                           std::memcpy(call.outputs[0] + start, call.inputs[0] + start,
                                       std::min(piece, bytes - start));
                         }};
  }

 private:
  bool takes_;
  int threads_;
};

class BatchLoopBuilder {
 public:
  explicit BatchLoopBuilder(target::Plan& plan) : plan_(plan) {}

  void run() {
    std::vector<Position> positions;
    size_t end = 0;
    for (target::Step& step : plan_.steps) {
      if (moves_images(*step.node)) add_end(step);
      positions.push_back(position_of(*step.node));
      results_[step.node] = step.node->op().is<ops::PutImages>() ? Position::After : positions.back();
      if (positions.back() == Position::Inside) end = positions.size();
    }
    for (const ir::Output& output : plan_.graph.outputs()) {
      if (position_of(output.value) == Position::Inside)
        fail(ErrorCode::InvalidModel, "the output {} is one iteration's, and needs a PutImages",
             quote(output.name));
    }

    std::array<std::vector<target::Step>, 3> parts;
    for (size_t i = 0; i < plan_.steps.size(); ++i)
      parts.at(static_cast<size_t>(i < end ? positions[i] : Position::After))
          .push_back(std::move(plan_.steps[i]));
    plan_.steps.clear();
    for (std::vector<target::Step>& part : parts) std::ranges::move(part, std::back_inserter(plan_.steps));
    plan_.loop = {{parts[0].size(), parts[0].size() + parts[1].size()}, batch_, images_.value()};
  }

 private:
  /// Relative to the loop.
  enum class Position : uint8_t { Before, Inside, After };

  static void require(bool holds, const ir::Node& node, std::string_view fault) {
    if (!holds) fail(ErrorCode::InvalidModel, "{}: {}", describe(node), fault);
  }

  Position position_of(const ir::Value* value) const {
    const auto found = value != nullptr ? results_.find(value->producer()) : results_.end();
    return found != results_.end() ? found->second : Position::Before;
  }

  Position position_of(const ir::Node& node) const {
    const auto reads = [&](Position position) {
      return std::ranges::any_of(node.inputs(),
                                 [&](const ir::Value* input) { return position_of(input) == position; });
    };
    if (!takes_images(node) && !reads(Position::Inside))
      return reads(Position::After) ? Position::After : Position::Before;
    require(!reads(Position::After), node, "it is within the loop over the batch, but reads its results");
    return Position::Inside;
  }

  void add_end(target::Step& step) {
    const ir::Node& node = *step.node;
    const ir::Value& images = images_of(node);
    const bool takes = takes_images(node);
    size_t& batch = takes ? step.inputs[0] : step.outputs[0];
    require(takes ? plan_.buffers[batch].space == target::MemorySpace::Input
                  : position_of(&images) == Position::Inside,
            node, "a loop over the batch takes images from inputs, and puts what it has made of them");
    if (batch_ == nullptr) {
      batch_ = &batch_of(node);
      images_ = images.dims()[0];
    }
    require(batch_of(node).dims()[0] == batch_->dims()[0] && images.dims()[0] == images_, node,
            "its numbers of images are not the loop's");
    plan_.buffers.push_back({.space = target::MemorySpace::Arena,
                             .bytes = images.type().typical().byte_size(),
                             .value = &images,
                             .parent = batch,
                             .advances = true});
    batch = plan_.buffers.size() - 1;
  }

  target::Plan& plan_;
  std::unordered_map<const ir::Node*, Position> results_;
  const ir::Value* batch_ = nullptr;
  ir::Dim images_;
};

}  // namespace

bool moves_images(const ir::Node& node) { return node.op().is<ops::TakeImages, ops::PutImages>(); }

target::KernelPtr make_image_copy(const ir::Node& node, int threads) {
  return std::make_unique<ImageCopy>(node, threads);
}

void form_batch_loop(target::Plan& plan) {
  if (std::ranges::any_of(plan.steps, [](const target::Step& step) { return moves_images(*step.node); }))
    BatchLoopBuilder(plan).run();
}

size_t alias_images(target::Plan& plan) {
  if (!plan.loop) return 0;
  const target::StepRange loop = plan.loop->steps;
  const std::vector<target::BufferOffset> roots = plan.roots();
  std::vector<bool> is_invariant(plan.buffers.size());
  for (size_t i = 0; i < loop.begin; ++i) {
    for (const size_t output : plan.steps[i].outputs) is_invariant[roots[output].buffer] = true;
  }

  size_t views = 0;
  for (size_t i = loop.begin; i < loop.end; ++i) {
    target::Step& step = plan.steps[i];
    if (!moves_images(*step.node)) continue;
    const bool takes = takes_images(*step.node);
    const size_t images = takes ? step.outputs[0] : step.inputs[0];

    // What a Concat has taken in is written there, and a part of a buffer cannot move without the rest.
    const size_t root = takes ? images : roots[images].buffer;
    target::Buffer& buffer = plan.buffers[root];
    if (buffer.space != target::MemorySpace::Arena || buffer.parent != target::kNoBuffer ||
        is_invariant[root] ||
        buffer.value->type().symbolic_bytes() != images_of(*step.node).type().symbolic_bytes())
      continue;
    buffer.parent = takes ? step.inputs[0] : step.outputs[0];
    step.is_view = true;
    ++views;
  }
  return views;
}

}  // namespace graphopt::compiler
