#include "cpu/kernel_check.h"

// clang-format off: the targets are chosen before Highway is read.
#include "cpu/microkernels/targets.h"
#include <hwy/targets.h>
// clang-format on

#include <algorithm>
#include <cstring>

#include "cpu/backend.h"
#include "ops/common/axes.h"
#include "ops/quantization/quantization.h"
#include "platform/memory.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::test {
namespace {

using ir::Layout;

/// Memory full of NaN, with a fence of the same behind it.
class FencedMemory {
 public:
  explicit FencedMemory(size_t bytes) : bytes_(bytes), memory_(allocate_bytes(bytes + kFenceBytes)) {
    std::fill_n(data(), bytes + kFenceBytes, kPoison);
  }

  std::byte* data() const { return memory_.get(); }
  bool is_fence_intact() const {
    return std::count(data() + bytes_, data() + bytes_ + kFenceBytes, kPoison) == kFenceBytes;
  }

 private:
  static constexpr int64_t kFenceBytes = 256;
  static constexpr std::byte kPoison{0xFF};

  size_t bytes_;
  std::shared_ptr<std::byte> memory_;
};

/// Calls visit(plain offset, offset in the type's layout), in bytes, for each element. Shares no code with
/// the backend.
void for_each_element(const ir::Type& type, absl::FunctionRef<void(size_t, size_t)> visit) {
  const size_t width = bit_width(type.element()) / 8;
  const auto count = static_cast<int64_t>(element_count(type.shape()));
  const ops::AxisSplit split =
      type.layout() == Layout::Plain ? ops::AxisSplit{1, 1, count} : ops::split_at(type.shape(), 1);
  const int64_t block = type.layout() == Layout::ChannelsLast ? split.length : block_size(type.layout());
  for (int64_t i = 0; i < count; ++i) {
    const int64_t channel = i / split.inner % split.length;
    const int64_t plane = i / split.inner / split.length * divide_up(split.length, block) + channel / block;
    visit(i * width, ((plane * split.inner + i % split.inner) * block + channel % block) * width);
  }
}

FencedMemory laid_out(const Tensor& plain, const ir::Type& type) {
  FencedMemory memory(type.byte_size());
  std::memset(memory.data(), 0, type.byte_size());
  for_each_element(type, [&](size_t from, size_t to) {
    std::memcpy(memory.data() + to, static_cast<const std::byte*>(plain.raw_data()) + from,
                bit_width(type.element()) / 8);
  });
  return memory;
}

Tensor made_plain(const FencedMemory& memory, const ir::Type& type) {
  Tensor plain(type.element(), type.shape());
  for_each_element(type, [&](size_t to, size_t from) {
    std::memcpy(static_cast<std::byte*>(plain.mutable_raw_data()) + to, memory.data() + from,
                bit_width(type.element()) / 8);
  });
  return plain;
}

std::vector<Tensor> call(const target::Kernel& kernel, const ir::Node& node,
                         const std::vector<Tensor>& arguments, std::optional<size_t> overwritten) {
  std::vector<FencedMemory> sources;
  std::vector<const std::byte*> inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    sources.push_back(arguments[i] ? laid_out(arguments[i], node.input(i)->type()) : FencedMemory(0));
    inputs.push_back(std::ranges::count(kernel.info().prepacked_inputs, i) > 0 ? nullptr : sources[i].data());
  }
  std::vector<FencedMemory> destinations;
  std::vector<std::byte*> outputs;
  for (const ir::Value* output : node.outputs()) {
    if (kernel.info().is_view) overwritten = 0;
    destinations.push_back(overwritten ? sources[*overwritten] : FencedMemory(output->type().byte_size()));
    outputs.push_back(destinations.back().data());
  }
  const FencedMemory scratch(kernel.info().scratch_bytes);
  if (!kernel.info().is_view) kernel.run({inputs, outputs, scratch.data(), kernel.make_state().get()});

  EXPECT_TRUE(scratch.is_fence_intact());
  std::vector<Tensor> results;
  for (size_t i = 0; i < destinations.size(); ++i) {
    EXPECT_TRUE(destinations[i].is_fence_intact());
    const ir::Type& type = node.output(i)->type();
    results.push_back(made_plain(destinations[i], type));
    if (block_size(type.layout()) == 1) continue;
    const auto floats = [](const FencedMemory& memory) {
      return reinterpret_cast<const float*>(memory.data());
    };
    EXPECT_TRUE(std::ranges::equal(
        std::span(floats(destinations[i]), type.byte_size() / sizeof(float)),
        std::span(floats(laid_out(results.back(), type)), type.byte_size() / sizeof(float))))
        << "a block's padding is not zero";
  }
  return results;
}

std::vector<Tensor> arguments_of(const ir::Node& node, const Conditions& conditions) {
  Random random(3);
  std::vector<Tensor> arguments;
  for (const ir::Value* input : node.inputs()) {
    if (input == nullptr || input->constant()) {
      arguments.push_back(input != nullptr ? input->constant()->tensor() : Tensor());
      continue;
    }
    if (conditions.bytes && ops::is_8bit(input->type().element())) {
      arguments.push_back(conditions.bytes(input->type()));
      continue;
    }
    Tensor& tensor =
        arguments.emplace_back(random_tensor(input->type().element(), input->type().shape(), random));
    auto values = read_elements<double>(tensor);
    for (double& value : values) value *= conditions.input_scale;
    write_elements(tensor, values);
  }
  return arguments;
}

std::string fault_in(const std::vector<Tensor>& actual, std::vector<Tensor> expected, int steps) {
  if (steps > 0 && ops::is_8bit(expected[0].type())) {
    const std::vector<int64_t> found = read_elements<int64_t>(actual[0]);
    const std::vector<int64_t> wanted = read_elements<int64_t>(expected[0]);
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (std::abs(found[i] - wanted[i]) > steps)
        return text("byte {} is {}, not {}", i, found[i], wanted[i]);
    }
    expected[0] = actual[0];
  }
  return difference(actual, expected, kLayerTolerance);
}

}  // namespace

int KernelTest::check(const std::string& source, const Conditions& conditions) {
  constexpr cpu::KernelDef kBackendsChoice{
      .offer =
          [](const ir::Node& node, Layout region, const cpu::KernelContext& context) {
            return cpu::make_backend({.threads = context.workers.threads()})->offer(node, region);
          },
      .make =
          [](const ir::Node& node, const cpu::KernelContext& context) {
            return cpu::make_backend({.threads = context.workers.threads()})->lower(node);
          }};
  return check(kBackendsChoice, source, conditions);
}

int KernelTest::check(const cpu::KernelDef& algorithm, const std::string& source,
                      const Conditions& conditions) {
  SCOPED_TRACE(source);
  ir::Graph graph = parse_graph(source);
  const ir::Node& node = *graph.first();
  const std::vector<Tensor> arguments = arguments_of(node, conditions);
  const std::vector<Tensor> expected = ir::evaluate(node.op(), arguments, node.outputs().size());

  std::vector<target::LayoutOffer> offers;
  for (const Layout layout : ir::kLayouts) {
    if (auto offer = algorithm.offer(node, layout, {Workers()})) offers.push_back(*std::move(offer));
  }
  int fast_layouts = 0;
  for (const target::LayoutOffer& offer : offers) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i]) node.input(i)->set_layout(offer.inputs[i]);
    }
    for (size_t i = 0; i < expected.size(); ++i) node.output(i)->set_layout(offer.outputs[i]);
    std::vector<Tensor> alone;
    for (const int threads : {1, 3}) {
      // Tiny blocks let a small problem cross many borders.
      const target::KernelPtr kernel = algorithm.make(node, {Workers(threads), threads == 1 ? 1 : 0.01});
      SCOPED_TRACE(text("{} giving {} on {} threads", kernel->info().name, node.output()->type(), threads));
      const std::vector<Tensor> results = call(*kernel, node, arguments, std::nullopt);
      EXPECT_EQ(fault_in(results, expected, conditions.steps), "");
      if (threads == 1) alone = results;
      if (algorithm.has_blocks) {
        EXPECT_EQ(difference(results, alone, 0), "") << "the tasks and blocks change the result";
      }
      for (const size_t input : kernel->info().overwritable_inputs) {
        EXPECT_EQ(fault_in(call(*kernel, node, arguments, input), expected, conditions.steps), "")
            << "in place";
      }
      if (threads == 1 && !kernel->info().is_reference) ++fast_layouts;
    }
  }
  return fast_layouts;
}

void KernelTest::on_each_instruction_set(absl::FunctionRef<void()> body) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace graphopt::test
