#include <algorithm>
#include <cmath>

#include "backend_test.h"
#include "base/overloaded.h"
#include "gpu/codegen/generator.h"
#include "gpu/codegen/group_limits.h"
#include "gpu/common/backend.h"
#include "indexing_cases.h"
#include "ir/fused.h"
#include "kernels_cases.h"
#include "ops/common/axes.h"
#include "registry/registry.h"
#include "tensor/elements.h"

// What no session would choose by itself: every candidate, any mix of layouts and storages, and operands that
// share memory. The launches go straight to the driver, and each tensor has an allocation of its own.

namespace graphopt::test {
namespace {

using namespace gpu;
using gpu::Region;

/// One rounding to float16 is off by at most 2^-11, and one to bfloat16 by 2^-8.
constexpr double kHalfRounding = 0x1p-11 + kLayerTolerance;
constexpr double kBFloatRounding = 0x1p-8 + kLayerTolerance;

constexpr ir::Storage kDeviceStorages[] = {ir::Storage::Device, ir::Storage::DeviceHalf,
                                           ir::Storage::DeviceBFloat16};

Tensor converted(const Tensor& tensor, ElementType type) {
  return tensor.type() == type ? tensor : make_tensor(type, tensor.shape(), read_elements<double>(tensor));
}

/// A plain tensor's bytes as a value of this type holds them. Shares no code with the generator.
Tensor stored_as(const Tensor& plain, const ir::Type& type) {
  Tensor stored = converted(plain, type.stored_element());
  if (type.layout() == ir::Layout::Plain) return stored;
  const auto [batch, channels, area] = ops::split_at(plain.shape(), 1);
  const ir::OpPtr swap =
      parse_graph("input %x: int8[1,1,1] %y = Transpose(%x) {perm=[0,2,1]}").nodes().front().shared_op();
  return ir::evaluate(*swap, std::array{stored.reshaped({batch, channels, area})}, 1)[0];
}

/// One node in so many runs once more, with all its extents as arguments.
constexpr size_t kFreeSizesPeriod = 7;

LaunchSequence launches_with_free_sizes(const ir::Node& node) {
  const auto set_free = [&](bool is_free) {
    for (const auto values : {node.inputs(), node.outputs()}) {
      for (ir::Value* value : values) {
        if (value == nullptr) continue;
        ir::Dims dims(value->type().rank());
        std::ranges::generate(dims, ir::Dim::unknown);
        const ir::Fact generic{{value->type().element(), dims}};
        value->generic = is_free ? std::make_shared<const ir::Fact>(generic) : nullptr;
      }
    }
  };
  set_free(true);
  LaunchSequence sequence = generated_candidates(node).front().make().value();
  set_free(false);
  return sequence;
}

class GeneratedKernels : public BackendTest {
 protected:
  /// A launch sequence, with the bytes that it is given and those that it must leave.
  struct Job {
    std::string name;
    LaunchSequence sequence;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    double tolerance = kLayerTolerance;
  };

  /// Mostly all alike, as in a network, because that is when kernels take four elements at a time.
  void scatter_layouts(const ir::Node& node, bool is_plain) {
    const bool is_mixed = dice_.chance(3);
    for (const auto values : {node.inputs(), node.outputs()}) {
      for (ir::Value* value : values) {
        if (value == nullptr || value->constant()) continue;
        const bool is_float32 = value->type().element() == ElementType::Float32;
        value->set_storage(kDeviceStorages[!is_float32 ? 0 : is_mixed ? dice_.between(0, 2) : turn_]);
        if (!is_plain && value->type().rank() >= 3 && !(is_mixed && dice_.chance(2)))
          value->set_layout(ir::Layout::ChannelsLast);
      }
    }
    turn_ = (turn_ + 1) % 3;
  }

  /// The node's inputs, rounded as they are stored.
  static std::vector<Tensor> arguments_of(const ir::Node& node, const NamedTensors& inputs) {
    std::vector<Tensor> arguments(node.inputs().size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      const ir::Value* input = node.input(i);
      if (input == nullptr) continue;
      const Tensor given =
          input->constant()
              ? input->constant()->tensor()
              : std::ranges::find(inputs, input->name, &NamedTensors::value_type::first)->second;
      arguments[i] = converted(converted(given, input->type().stored_element()), given.type());
    }
    return arguments;
  }

  static Job job_for(const ir::Node& node, const std::vector<Tensor>& arguments, double tolerance) {
    Job job{.name = text("{} giving {}", describe(node), node.output()->type()), .tolerance = tolerance};
    for (size_t i = 0; i < arguments.size(); ++i)
      job.inputs.push_back(arguments[i] ? stored_as(arguments[i], node.input(i)->type()) : Tensor());
    for (const Tensor& result : ir::evaluate(node.op(), arguments, node.outputs().size()))
      job.outputs.push_back(stored_as(result, node.output(job.outputs.size())->type()));
    return job;
  }

  void check(const Calls& calls, double tolerance = kLayerTolerance, bool is_plain = false) {
    const Batch batch(calls);
    std::vector<Job> jobs;
    for (const ir::Node& node : batch.graph.nodes()) {
      scatter_layouts(node, is_plain);
      ASSERT_EQ(generator_refusal(node), "") << describe(node);
      const Job common = job_for(node, arguments_of(node, batch.inputs), tolerance);
      for (const Candidate& candidate : generated_candidates(node)) {
        jobs.push_back(common);
        jobs.back().name += " by " + candidate.name;
        jobs.back().sequence = candidate.make().value();
      }
      if (nodes_seen_++ % kFreeSizesPeriod != 0) continue;
      jobs.push_back(common);
      jobs.back().name += " with free sizes";
      jobs.back().sequence = launches_with_free_sizes(node);
    }
    run(jobs);
  }

  void run(const std::vector<Job>& jobs) {
    backend_ = registry::make_backend(options());
    std::vector<const Launch*> launches;
    for (const Job& job : jobs) {
      for (const Launch& launch : job.sequence.launches) launches.push_back(&launch);
    }
    module_ = driver().compile(program_text(driver().info().dialect, launches));
    queue_ = driver().make_queue();
    for (const Job& job : jobs) {
      SCOPED_TRACE(job.name);
      run_with(job, [&](Regions& inputs, Regions& outputs) {
        if (job.sequence.is_view) outputs[0] = inputs[0];
      });
      for (const size_t input : job.sequence.overwritable_inputs)
        run_with(job, [&](Regions& inputs, Regions& outputs) { outputs[0] = inputs[input]; });
      // Only the last part is put in place, so that the kernel has both cases to handle.
      if (const auto& offsets = job.sequence.input_offsets; !offsets.empty() && offsets.back() != SIZE_MAX) {
        run_with(job, [&](Regions& inputs, Regions& outputs) {
          inputs.back() = {outputs[0].handle, offsets.back(), inputs.back().bytes};
        });
      }
      if (const auto& offsets = job.sequence.output_offsets; !offsets.empty() && offsets.back() != SIZE_MAX) {
        run_with(job, [&](Regions& inputs, Regions& outputs) {
          outputs.back() = {inputs[0].handle, offsets.back(), outputs.back().bytes};
        });
      }
    }
  }

  ShapeDice dice_{2};

 private:
  using Regions = std::vector<Region>;

  const Driver& driver() const { return dynamic_cast<const gpu::Backend&>(*backend_).driver(); }

  Region allocate(size_t bytes) {
    if (bytes == 0) return {};
    return {memory_.emplace_back(driver().allocate(bytes, Access::Update)).get(), 0, bytes};
  }

  Region upload(const Tensor& tensor, Region region = {}) {
    if (region.handle == nullptr) region = allocate(tensor.byte_size());
    if (region.bytes > 0) queue_->upload(tensor.raw_data(), region);
    queue_->finish();
    return region;
  }

  void run_with(const Job& job, absl::FunctionRef<void(Regions&, Regions&)> share_memory) {
    Regions inputs;
    Regions outputs;
    for (const Tensor& input : job.inputs) inputs.push_back(allocate(input ? input.byte_size() : 0));
    for (const Tensor& output : job.outputs) outputs.push_back(allocate(output.byte_size()));
    share_memory(inputs, outputs);
    const Region scratch = allocate(job.sequence.scratch_bytes);
    const auto region_of = Overloaded{
        [&](const Input& input) { return inputs[input.index]; },
        [&](const Output& output) { return outputs[output.index]; },
        [&](const Scratch& part) { return Region{scratch.handle, part.offset, part.bytes}; },
        [&](const Weight& weight) {
          return upload(weight.pack ? weight.pack(weight.constant->tensor()) : weight.constant->tensor());
        },
        [&](const Fault&) { return upload(Tensor(ElementType::Int32, {})); }};

    std::vector<DeviceKernelPtr> kernels;
    std::vector<Command> commands;
    for (const Launch& launch : job.sequence.launches) {
      const auto& generated = std::get<GeneratedKernel>(launch.kernel);
      kernels.push_back(module_->kernel(kernel_name(launch), generated.grid, generated.sizes));
      Command command{kernels.back().get()};
      for (const Parameter& parameter : launch.parameters)
        command.arguments.push_back({std::visit(region_of, parameter.operand), parameter.access});
      if (!commands.empty()) command.after = {commands.size() - 1};
      commands.push_back(std::move(command));
    }
    const std::unique_ptr<Recording> recording = commands.empty() ? nullptr : queue_->record(commands);

    // All bits set are NaN.
    for (const Region& output : outputs)
      upload(Tensor::copy_of(std::vector<uint8_t>(output.bytes, UINT8_MAX),
                             {static_cast<int64_t>(output.bytes)}),
             output);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (job.inputs[i]) upload(job.inputs[i], inputs[i]);
    }
    if (recording) recording->replay();
    for (size_t i = 0; i < outputs.size(); ++i) expect_contents(outputs[i], job.outputs[i], job.tolerance);
  }

  void expect_contents(Region region, const Tensor& expected, double tolerance) {
    Tensor actual(expected.type(), expected.shape());
    queue_->download(region, actual.mutable_raw_data());
    queue_->finish();
    // Both sides have been rounded.
    if (expected.type() == ElementType::Float16 && tolerance > 0) tolerance = 2 * kHalfRounding;
    if (expected.type() == ElementType::BFloat16 && tolerance > 0) tolerance = 2 * kBFloatRounding;
    EXPECT_EQ(difference({actual}, {expected}, tolerance), "");
  }

  int64_t turn_ = 0;
  std::unique_ptr<target::Backend> backend_;
  std::vector<Memory> memory_;
  size_t nodes_seen_ = 0;
  std::unique_ptr<Module> module_;
  std::unique_ptr<Queue> queue_;
};

TEST_P(GeneratedKernels, Broadcasts) { check(broadcasts(dice_)); }
TEST_P(GeneratedKernels, DataMovement) { check(data_movements(dice_), 0); }
TEST_P(GeneratedKernels, JoinsAndSplits) { check(joins_and_splits(dice_), 0); }
TEST_P(GeneratedKernels, Windows) { check(windows(dice_)); }
TEST_P(GeneratedKernels, Interpolations) { check(interpolations(dice_)); }
TEST_P(GeneratedKernels, Reductions) { check(reductions(dice_)); }
TEST_P(GeneratedKernels, Normalizations) { check(normalizations(dice_)); }
TEST_P(GeneratedKernels, Convolutions) { check(convolutions(dice_)); }
TEST_P(GeneratedKernels, MatMuls) { check(matmuls(dice_)); }
TEST_P(GeneratedKernels, BlockWeights) { check(block_weights(dice_)); }
TEST_P(GeneratedKernels, ReplacingScatters) { check(replacing_scatters(dice_), 0); }
TEST_P(GeneratedKernels, ReducingScatters) { check(reducing_scatters(dice_)); }
TEST_P(GeneratedKernels, Rankings) { check(rankings(dice_), 0); }
TEST_P(GeneratedKernels, TrianglesAndInterleavings) { check(triangles_and_interleavings(dice_), 0); }
TEST_P(GeneratedKernels, Scans) { check(scans(dice_)); }
TEST_P(GeneratedKernels, GridSamples) { check(grid_samples(dice_)); }
TEST_P(GeneratedKernels, TransposedConvolutions) { check(transposed_convolutions(dice_)); }

TEST_P(GeneratedKernels, SortsAndScansFitTheSmallestWorkGroups) {
  const ScopedGroupLimits smallest({kMinGroupSize, kMinLocalBytes});
  check({"2:TopK(?int64[1100], int64[1]{40})", "CumSum(?int32[2,700], int64[]{1})",
         "CumSum(?int32[70,9], int64[]{0})"});
}

TEST_P(GeneratedKernels, FusedNormalizations) {
  check(
      {"Add(?float32[2,3,7], ?float32[7]) -> Add(?float32[2,1,7], _) -> LayerNormalization(_, "
       "float32[7]{...}, ?float32[7])",
       "Mul(?float32[2,4,3,5], float32[]{3}) -> Add(_, ?float32[2,1,1,5]) -> Softmax(_)",
       "Add(?float32[2,8,3], ?float32[2,8,3]) -> RMSNormalization(_, ?float32[8,3]) {axis=1}",
       "EmbedLayerNormalization(float32[6]{...}, none, ?float32[9,1], ?int32[2,3], ?float32[3,6], none)"});
}

// Rows of float4s: in registers with a last turn for some work-items only, and too long for registers.
TEST_P(GeneratedKernels, NormalizationsOfWideRows) {
  check(
      {"Add(?float32[3,772], ?float32[3,772]) -> LayerNormalization(_, float32[772]{...}, float32[772]{...})",
       "RMSNormalization(?float32[1,8196], float32[8196]{...})",
       "Add(?float32[5,36], ?float32[5,1]) -> Softmax(_)",
       "EmbedLayerNormalization(float32[12]{...}, float32[12]{...}, float32[9,12]{...}, ?int64[2,3], "
       "float32[3,12]{...}, int64[3]{0,1,-1})"},
      kLayerTolerance, true);
}

TEST_P(GeneratedKernels, NormalizationsFitTheSmallestWorkGroups) {
  const ScopedGroupLimits smallest({kMinGroupSize, kMinLocalBytes});
  check({"LayerNormalization(?float32[3,772], float32[772]{...})", "Softmax(?float32[1,150,9]) {axis=1}"},
        kLayerTolerance, true);
}

TEST_P(GeneratedKernels, TransposedMatMuls) {
  check({"TransposedMatMul(?float32[2,5,3], ?float32[4,5]) {transA=1, transB=1} -> Relu(_)"});
}

TEST_P(GeneratedKernels, BFloat16RoundsToEvenAndKeepsNan) {
  // Ties, their neighbours, overflow, subnormal numbers, and NaNs with no high bit or with all bits set.
  const std::vector<uint32_t> given{0x3f808000, 0x3f818000, 0x3f808001, 0xbf817fff, 0x7f7fffff, 0xff800000,
                                    0x00018000, 0x80000000, 0x7f800001, 0x7fffffff, 0xffffffff, 0};
  const std::vector<uint16_t> wanted{0x3f80, 0x3f82, 0x3f81, 0xbf81, 0x7f80, 0xff80,
                                     0x0002, 0x8000, 0x7fc0, 0x7fff, 0xffff, 0};
  std::vector<Job> jobs;
  for (const int64_t count : {11, 12}) {
    const Batch batch({text("Reorder(?float32[{}])", count)});
    const ir::Node& node = batch.graph.nodes().front();
    node.output()->set_storage(ir::Storage::DeviceBFloat16);
    jobs.push_back({"bits",
                    generated_candidates(node)[0].make().value(),
                    {Tensor::copy_of(std::vector(given.begin(), given.begin() + count), {count})},
                    {Tensor::copy_of(std::vector(wanted.begin(), wanted.begin() + count), {count})}});
  }
  run(jobs);
}

TEST_P(GeneratedKernels, Views) {
  check({"Reshape(?float32[2,6,5], int64[4]{3,4,1,5})", "Flatten(?float32[2,9,3,4])",
         "Flatten(?float32[2,9,1,1])", "Unsqueeze(?int8[3,5], int64[1]{0})", "2:Dropout(?float32[2,3,5])"},
        0);
}

TEST_P(GeneratedKernels, ReordersBetweenEveryLayoutAndStorage) {
  std::vector<Job> jobs;
  const Batch batch({"Reorder(?float32[2,36,5,7])"});
  const ir::Node& node = batch.graph.nodes().front();
  for (int choice = 0; choice < 36; ++choice) {
    for (const auto& [value, bits] : {std::pair(node.input(0), choice % 6), {node.output(), choice / 6}}) {
      value->set_layout(bits % 2 == 0 ? ir::Layout::Plain : ir::Layout::ChannelsLast);
      value->set_storage(kDeviceStorages[bits / 2]);
    }
    jobs.push_back(job_for(node, arguments_of(node, batch.inputs), 0));
    jobs.back().sequence = generated_candidates(node)[0].make().value();
    EXPECT_EQ(jobs.back().sequence.is_view, choice % 6 == choice / 6);
  }
  run(jobs);
}

TEST_P(GeneratedKernels, ACopyPadsWithZerosAndCrops) {
  const Batch batch({"Pad(?float32[2,3,4,5], int64[8]{0,0,0,0,0,5,0,-1})"});
  const ir::Node& node = batch.graph.nodes().front();
  node.output()->set_layout(ir::Layout::ChannelsLast);
  node.output()->set_storage(ir::Storage::DeviceHalf);
  Job job = job_for(node, arguments_of(node, batch.inputs), 0);
  job.sequence.launches = {generate_copy(input_view(node, 0), output_view(node))};
  run({job});
}

TEST_P(GeneratedKernels, AnEpilogueFinishesWhatALibraryBegan) {
  const std::string steps = " -> Add(_, ?float32[1,8,3,5]) -> Sigmoid(_)";
  const Batch batch({"Conv(?float32[1,2,3,5], float32[8,2,1,1]{...}, float32[8]{...})" + steps,
                     "Gemm(?float32[3,2], float32[2,5]{...}, ?float32[5]) {alpha=1, beta=3}" + steps});
  std::vector<Job> jobs;
  for (const ir::Node& node : batch.graph.nodes()) {
    node.output()->set_layout(ir::Layout::ChannelsLast);
    const std::vector<Tensor> arguments = arguments_of(node, batch.inputs);
    const Tensor sums = ir::evaluate(main_op(node.op()), std::span(arguments).first(2), 1)[0];
    // They take the place of the first input, which an epilogue does not read.
    Job& job = jobs.emplace_back(job_for(node, arguments, kLayerTolerance));
    job.inputs[0] = sums;
    job.sequence.launches = {generate_epilogue(node, view_of(Input{0}, ir::Type::of(sums)))};
  }
  run(jobs);
}

GRAPHOPT_TEST_ON_GPUS(GeneratedKernels);

}  // namespace
}  // namespace graphopt::test
