#include "cpu/kernel_check.h"

// clang-format off: the targets are chosen before Highway is read.
#include "cpu/microkernels/targets.h"
#include <hwy/targets.h>
// clang-format on

#include <algorithm>
#include <cstring>
#include <map>

#include "cpu/backend.h"
#include "cpu/select/selector.h"
#include "ir/clone.h"
#include "ir/fused.h"
#include "ops/common/axes.h"
#include "ops/quantization/quantization.h"
#include "platform/memory.h"
#include "target/tasks.h"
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

/// Leaves a gap of NaN after each row.
FencedMemory with_gaps(const Tensor& plain, Shape& strides) {
  constexpr int64_t kGap = 3;
  Shape padded = plain.shape();
  const size_t width = bit_width(plain.type()) / 8;
  const size_t row_bytes = std::exchange(padded.back(), padded.back() + kGap) * width;
  strides = ops::strides_of(padded);
  FencedMemory memory(element_count(padded) * width);
  for (size_t row = 0; row * row_bytes < plain.byte_size(); ++row) {
    std::memcpy(memory.data() + row * padded.back() * width,
                static_cast<const std::byte*>(plain.raw_data()) + row * row_bytes, row_bytes);
  }
  return memory;
}

/// What a reader finds in a window of `memory`.
Tensor seen_through(const target::Window& window, const FencedMemory& memory, const ir::Type& type) {
  Tensor seen(type.element(), type.shape());
  const size_t width = bit_width(type.element()) / 8;
  auto* next = static_cast<std::byte*>(seen.mutable_raw_data());
  EXPECT_EQ(window.strides.back(), 1);
  ops::for_each_index(seen.shape(), [&](const ir::Ints& index) {
    next = std::copy_n(memory.data() + window.offset + ops::offset_of(index, window.strides) * width, width,
                       next);
  });
  return seen;
}

/// One call of a kernel.
struct Call {
  const target::Kernel& kernel;
  const ir::Node& built_for;  ///< It may have free sizes, where `node` has those of the arguments.
  const ir::Node& node;
  int threads;
  std::optional<size_t> overwritten;
  bool has_gaps = false;
};

target::Operands operands_of(const Call& call) {
  ir::ValueMap<const ir::Fact*> facts;
  for (size_t i = 0; i < call.node.inputs().size(); ++i) {
    if (call.node.input(i) != nullptr) facts[call.built_for.input(i)] = &call.node.input(i)->fact();
  }
  for (size_t i = 0; i < call.node.outputs().size(); ++i)
    facts[call.built_for.output(i)] = &call.node.output(i)->fact();
  return {call.built_for, [&](const ir::Value& value) -> const ir::Fact& { return *facts.at(&value); }};
}

/// The planner may leave the outputs within the input, where the kernel says that they lie.
void expect_found_in_input(const Call& call, const target::BoundKernel& bound, const FencedMemory& input,
                           std::span<const FencedMemory> outputs) {
  const target::KernelInfo& info = call.kernel.info();
  ASSERT_EQ(bound.windows.size(), info.cuts_windows ? outputs.size() : 0);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const ir::Type& type = call.node.output(i)->type();
    if (info.cuts_windows) {
      EXPECT_TRUE(identical(seen_through(bound.windows[i], input, type), made_plain(outputs[i], type)))
          << "window " << i;
      ++KernelTest::checked_windows;
    }
    if (info.output_offsets.empty() || call.has_gaps) continue;
    const ir::Dim stated = info.output_offsets[i].value_or(ir::Dim::unknown());
    if (stated.mentions_unknown()) continue;
    // with_free_sizes() names each symbol after its value.
    const auto value_of = [](std::string_view key) {
      return std::optional<int64_t>(std::stoll(std::string(key.substr(key.find('s') + 1))));
    };
    const int64_t offset = stated.evaluate(value_of).value_or(0);
    EXPECT_EQ(std::memcmp(input.data() + offset, outputs[i].data(), type.byte_size()), 0) << "offset " << i;
  }
}

/// Nothing if the kernel declines the sizes.
std::optional<std::vector<Tensor>> results_of(const Call& call, const std::vector<Tensor>& arguments) {
  const auto& [kernel, built_for, node, threads, in_place, has_gaps] = call;
  std::optional<size_t> overwritten = in_place;
  target::Operands operands = operands_of(call);
  std::vector<Shape> strides(arguments.size());
  std::vector<FencedMemory> sources;
  std::vector<const std::byte*> inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (has_gaps && std::ranges::count(kernel.info().strided_inputs, i) > 0 &&
        !arguments[i].shape().empty()) {
      sources.push_back(with_gaps(arguments[i], strides[i]));
      operands.set_strides(i, strides[i]);
    } else {
      sources.push_back(arguments[i] ? laid_out(arguments[i], node.input(i)->type()) : FencedMemory(0));
    }
    inputs.push_back(std::ranges::count(kernel.info().prepacked_inputs, i) > 0 ? nullptr : sources[i].data());
  }
  std::vector<FencedMemory> destinations;
  std::vector<std::byte*> outputs;
  for (const ir::Value* output : node.outputs()) {
    if (kernel.info().is_view) overwritten = 0;
    destinations.push_back(overwritten ? sources[*overwritten] : FencedMemory(output->type().byte_size()));
    outputs.push_back(destinations.back().data());
  }
  std::optional<target::BoundKernel> bound = kernel.bind(operands);
  if (!bound) return std::nullopt;
  const FencedMemory scratch(target::total_scratch_bytes(*bound, threads));
  target::run_phases(*bound, {inputs, outputs, scratch.data()}, threads);

  EXPECT_TRUE(scratch.is_fence_intact());
  if (!sources.empty()) expect_found_in_input(call, *bound, sources[0], destinations);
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

/// It outlives the kernels, which may select others when they are bound.
const target::Backend& backend_with(int threads) {
  static std::map<int, std::unique_ptr<target::Backend>> backends;
  std::unique_ptr<target::Backend>& backend = backends[threads];
  if (!backend) backend = cpu::make_backend({.threads = threads});
  return *backend;
}

void lay_out(const ir::Node& node, const target::LayoutOffer& offer) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.input(i) != nullptr) node.input(i)->set_layout(offer.inputs[i]);
  }
  for (size_t i = 0; i < node.outputs().size(); ++i) node.output(i)->set_layout(offer.outputs[i]);
}

std::vector<target::LayoutOffer> offers_for(const cpu::KernelDef& algorithm, const ir::Node& node) {
  std::vector<target::LayoutOffer> offers;
  for (const Layout layout : ir::kLayouts) {
    if (auto offer = algorithm.offer(node, layout, {Workers()})) offers.push_back(*std::move(offer));
  }
  return offers;
}

/// A copy whose inputs have a symbol for each size over 1, as in the plan of a class. With `keeps_features`,
/// the size of the first input's channels, or of its rows' elements, stays.
ir::Graph with_free_sizes(const ir::Graph& graph, bool keeps_features) {
  const ir::Node& node = graph.nodes().front();
  const ir::Dims& first = node.input(0)->dims();
  const bool has_channels =
      first.size() > 3 || (main_op(node.op()).traits().layout_sensitive && first.size() > 1);
  const ir::Dim features = !keeps_features || first.empty() ? 0 : has_channels ? first[1] : first.back();
  std::vector<ir::Type> types;
  for (const ir::Value* input : graph.inputs()) {
    ir::Dims dims = input->dims();
    for (ir::Dim& dim : dims) {
      if (dim.value() > 1 && dim != features) dim = ir::Dim::symbol(text("s{}", dim), 2, 9);
    }
    types.emplace_back(input->type().element(), dims);
  }
  return ir::clone(graph, types);
}

}  // namespace

int KernelTest::check(const std::string& source, const Conditions& conditions) {
  constexpr cpu::KernelDef kBackendsChoice{
      .offer =
          [](const ir::Node& node, Layout region, const cpu::KernelContext& context) {
            return backend_with(context.workers.threads()).offer(node, region);
          },
      .make =
          [](const ir::Node& node, const cpu::KernelContext& context) {
            return backend_with(context.workers.threads()).lower(node);
          },
      .takes_free_sizes = true};
  return check(kBackendsChoice, source, conditions);
}

int KernelTest::check(const cpu::KernelDef& algorithm, const std::string& source,
                      const Conditions& conditions) {
  SCOPED_TRACE(source);
  ir::Graph graph = parse_graph(source);
  const ir::Node& node = *graph.first();
  const std::vector<Tensor> arguments = arguments_of(node, conditions);
  const std::vector<Tensor> expected = ir::evaluate(node.op(), arguments, node.outputs().size());

  const auto expect_right = [&](const Call& call, const std::vector<Tensor>& results) {
    EXPECT_EQ(fault_in(results, expected, conditions.steps), "");
    for (const size_t input : call.kernel.info().overwritable_inputs) {
      const Call in_place{call.kernel, call.built_for, node, call.threads, input};
      EXPECT_EQ(fault_in(results_of(in_place, arguments).value(), expected, conditions.steps), "")
          << "in place";
    }
    if (call.kernel.info().strided_inputs.empty()) return;
    const Call strided{call.kernel, call.built_for, node, call.threads, {}, true};
    EXPECT_EQ(fault_in(results_of(strided, arguments).value(), expected, conditions.steps), "")
        << "with strides";
  };

  std::vector<ir::Graph> classes;
  for (const bool keeps_features : {true, false}) {
    if (algorithm.takes_free_sizes && !graph.inputs().empty())
      classes.push_back(with_free_sizes(graph, keeps_features));
  }
  int fast_layouts = 0;
  for (const target::LayoutOffer& offer : offers_for(algorithm, node)) {
    lay_out(node, offer);
    std::vector<Tensor> alone;
    for (const int threads : {1, 3}) {
      // Tiny blocks let a small problem cross many borders.
      const target::KernelPtr kernel = algorithm.make(node, {Workers(threads), threads == 1 ? 1 : 0.01});
      SCOPED_TRACE(text("{} giving {} on {} threads", kernel->info().name, node.output()->type(), threads));
      const Call call{*kernel, node, node, threads};
      const std::vector<Tensor> results = results_of(call, arguments).value();
      expect_right(call, results);
      if (threads == 1) alone = results;
      if (algorithm.has_blocks) {
        EXPECT_EQ(difference(results, alone, 0), "") << "the tasks and blocks change the result";
      }
      if (threads == 1 && !kernel->info().is_reference) ++fast_layouts;
    }
  }

  for (const ir::Graph& symbolic : classes) {
    const ir::Node& built_for = symbolic.nodes().front();
    if (!built_for.has_free_sizes() ||
        !std::ranges::all_of(built_for.outputs(), &ir::Type::has_rank, &ir::Value::type))
      continue;
    for (const target::LayoutOffer& offer : offers_for(algorithm, built_for)) {
      if (offer.cost >= cpu::kDeterrent) continue;
      lay_out(node, offer);
      lay_out(built_for, offer);
      const target::KernelPtr kernel = algorithm.make(built_for, {Workers(2)});
      SCOPED_TRACE(text("{} giving {}", kernel->info().name, built_for.output()->type()));
      const Call call{*kernel, built_for, node, 2};
      if (const auto results = results_of(call, arguments)) {
        expect_right(call, *results);
        ++checks_with_free_sizes;
      }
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
