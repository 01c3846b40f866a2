// What the real NVRTC and cuDNN make of convolutions, and of whole networks, with no GPU.

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <ranges>

#include "base/format.h"
#include "common/forwarding_driver.h"
#include "common/quantized.h"
#include "common/temporary_folder.h"
#include "gpu/cuda/cudnn/plan.h"
#include "ir/clone.h"
#include "ir/fused.h"
#include "layers.h"
#include "offline/described.h"
#include "ops/quantization/quantized.h"
#include "platform/file.h"
#include "tools/quantize/qdq.h"

namespace graphopt::test {
namespace {

/// What a convolution got from cuDNN.
struct Planned {
  std::string node;
  std::string candidate;
  bool is_integer;
  bool uses_tensor_cores;
  size_t workspace_bytes;
  size_t smaller_image_bytes;  ///< Of its input and its result.
  size_t launches;
};

struct Compiled {
  Inspection inspection;
  std::vector<Planned> convolutions;
};

/// Notes the plans that are made. With a name, it offers no other candidate.
class WatchedLibrary final : public ForwardingLibrary {
 public:
  WatchedLibrary(const gpu::Library& real, std::vector<Planned>& planned, std::string only)
      : ForwardingLibrary(real), planned_(planned), only_(std::move(only)) {}

  std::vector<gpu::Candidate> candidates(const ir::Node& node) const override {
    std::vector<gpu::Candidate> candidates = ForwardingLibrary::candidates(node);
    std::erase_if(candidates,
                  [&](const gpu::Candidate& candidate) { return !only_.empty() && candidate.name != only_; });
    for (gpu::Candidate& candidate : candidates) {
      candidate.make = [this, &node, real = candidate] {
        std::optional<gpu::LaunchSequence> sequence = real.make();
        if (sequence) note(node, real.name, *sequence);
        return sequence;
      };
    }
    return candidates;
  }

 private:
  void note(const ir::Node& node, const std::string& candidate, const gpu::LaunchSequence& sequence) const {
    for (const gpu::Launch& launch : sequence.launches) {
      if (launch.label != "cudnn_convolution") continue;
      const auto& plan =
          dynamic_cast<const cuda::cudnn::Plan&>(*std::get<gpu::DeviceKernelPtr>(launch.kernel));
      planned_.push_back({describe(node), candidate, ir::main_op(node.op()).is<ops::ByteConv>(),
                          plan.uses_tensor_cores(), plan.workspace_bytes(),
                          std::min(node.input(0)->type().byte_size(), node.output()->type().byte_size()),
                          sequence.launches.size()});
    }
  }

  std::vector<Planned>& planned_;
  std::string only_;
};

class WatchedDriver final : public ForwardingDriver {
 public:
  WatchedDriver(const gpu::Driver& real, std::vector<Planned>& planned, const std::string& only)
      : ForwardingDriver(real) {
    libraries_.clear();
    for (const auto& library : real.libraries())
      libraries_.push_back(std::make_unique<WatchedLibrary>(*library, planned, only));
  }
};

class Convolutions : public DescribedTest, public testing::WithParamInterface<DescribedGpu> {
 protected:
  /// The graphs that follow share a driver, and so the kernels that cuDNN compiles.
  void use(const SessionOptions& options) {
    options_ = options;
    driver_ = open(GetParam(), options);
  }

  Compiled compile_watched(const ir::Graph& graph, const std::string& only = {}) const {
    Compiled compiled;
    compiled.inspection =
        compile_on(std::make_unique<WatchedDriver>(*driver_, compiled.convolutions, only), graph, options_);
    return compiled;
  }

  /// Every convolution but the depthwise ones must get a plan.
  Compiled compile_network(std::string_view name, const ir::Graph& network) const {
    Compiled compiled = compile_watched(network);
    const auto is_on_generated_tiles = [](const StepReport& step) {
      return step.kernel.starts_with("generated:conv") && step.kernel != "generated:conv:direct";
    };
    EXPECT_TRUE(std::ranges::none_of(compiled.inspection.steps, is_on_generated_tiles)) << name;
    EXPECT_FALSE(compiled.convolutions.empty()) << name;
    std::cout << text("{} in {} on {}: {} plans, {} launches\n", name, options_.precision, GetParam().name,
                      compiled.convolutions.size(), compiled.inspection.device.launches);
    return compiled;
  }

  Compiled compile_network(const std::string& name) const { return compile_network(name, network(name)); }

  /// Nothing is run, so its weights need no calibration.
  static ir::Graph network(const std::string& name) {
    const int64_t side = name == "yolov8n" ? 640 : 224;
    const ir::Type image(ElementType::Float32, ir::Dims{1, 3, side, side});
    return ir::clone(parse_graph(read_file(text("{}/{}.txt", GRAPHOPT_GRAPHS_DIR, name))), {&image, 1});
  }

 private:
  SessionOptions options_;
  std::unique_ptr<gpu::Driver> driver_;
};

constexpr const char* kOtherNetworks[] = {"resnet18", "googlenet", "mobilenet_v2", "efficientnet_b0"};

/// A table of offsets may take some room, but less than an image.
void expect_no_hidden_copy(const Compiled& compiled) {
  for (const Planned& layer : compiled.convolutions)
    EXPECT_LT(layer.workspace_bytes, layer.smaller_image_bytes) << layer.node << ": " << layer.candidate;
}

TEST_P(Convolutions, OfResNet50InFloat32AskForNoTransposingWorkspace) {
  use({});
  const Compiled compiled = compile_network("resnet50");
  EXPECT_EQ(compiled.convolutions.size(), 53);
  expect_no_hidden_copy(compiled);
  EXPECT_EQ(std::ranges::count(compiled.inspection.steps, "generated:reorder", &StepReport::kernel), 0);
  for (const Planned& layer : compiled.convolutions) {
    EXPECT_FALSE(layer.uses_tensor_cores) << layer.node;
    EXPECT_LE(layer.launches, 2) << layer.node;
  }
}

TEST_P(Convolutions, OfResNet50InInt8RunOnTensorCores) {
  const ir::Graph real = network("resnet50");
  const tools::Coverage coverage(real, {});
  ir::ValueMap<tools::Range> ranges;
  for (const ir::Value* tensor : coverage.tensors()) ranges[tensor] = {-3.1F, 4.7F};
  use({});
  const Compiled compiled =
      compile_network("int8 resnet50", tools::with_qdq(real, coverage, coverage.quant_params(ranges), true));
  EXPECT_EQ(compiled.convolutions.size(), 53);
  for (const Planned& layer : compiled.convolutions) {
    EXPECT_TRUE(layer.is_integer && layer.uses_tensor_cores) << layer.node;
    EXPECT_EQ(layer.candidate, "cudnn:compiled:0") << layer.node;
  }
}

TEST_P(Convolutions, OfYoloV8nInFloat16LeaveSiluToAnEpilogue) {
  use({.precision = Precision::Float16});
  const Compiled compiled = compile_network("yolov8n");
  // The stem comes first, and pads its three channels. Only the head's seven last layers have no SiLU.
  const auto is_two_kernels = [](const Planned& layer) {
    return layer.candidate == "cudnn:plain:0" && layer.launches == 2;
  };
  EXPECT_GE(std::ranges::count_if(compiled.convolutions, is_two_kernels),
            std::ssize(compiled.convolutions) - 8);
  // An Orin's heuristics do without tensor cores for the stem.
  const size_t first = GetParam().architecture == h100().architecture ? 0 : 1;
  for (const Planned& layer :
       std::span(compiled.convolutions).first(compiled.convolutions.size() - 1).subspan(first))
    EXPECT_TRUE(layer.uses_tensor_cores) << layer.node;
}

TEST_P(Convolutions, OfTheOtherNetworksHavePlansInFloat32) {
  use({});
  compile_network("yolov8n");
  for (const char* name : kOtherNetworks) compile_network(name);
}

TEST_P(Convolutions, OfResNet50InFloat16AreFusedOnAnH100) {
  use({.precision = Precision::Float16});
  const Compiled compiled = compile_network("resnet50");
  EXPECT_EQ(compiled.convolutions.size(), 53);
  if (GetParam().architecture != h100().architecture) return;
  for (const Planned& layer : compiled.convolutions)
    EXPECT_EQ(layer.candidate, "cudnn:fused:0") << layer.node;
}

TEST_P(Convolutions, OfTheOtherNetworksHavePlansInFloat16) {
  use({.precision = Precision::Float16});
  for (const char* name : kOtherNetworks) compile_network(name);
}

TEST_P(Convolutions, OfResNet18HavePlansInTheOtherPrecisions) {
  // TF32 only allows tensor cores, and an Orin's heuristics do without them for a few layers.
  use({.precision = Precision::TF32});
  EXPECT_EQ(compile_network("resnet18").convolutions.size(), 20);
  use({.precision = Precision::BFloat16});
  for (const Planned& layer : compile_network("resnet18").convolutions)
    EXPECT_TRUE(layer.uses_tensor_cores) << layer.node;
}

TEST_P(Convolutions, OfIntegersHaveAPlanOfEachKind) {
  use({});
  for (const std::string kind : {"plain", "halves", "scalar"}) {
    const Compiled compiled = compile_watched(parse_graph(kQuantizedModel), text("cudnn:{}:0", kind));
    EXPECT_EQ(compiled.convolutions.size(), 3) << kind;
  }
}

TEST_P(Convolutions, OfEveryShapeHaveAPlan) {
  for (const Precision precision : {Precision::Float32, Precision::TF32, Precision::Float16}) {
    use({.precision = precision});
    for (const Layer& layer : kConvolutions) {
      if (layer.kinds.empty()) continue;
      SCOPED_TRACE(text("{} in {}", layer.name, precision));
      const Compiled compiled = compile_watched(parse_graph(layer.source()));
      ASSERT_EQ(compiled.convolutions.size(), 1);
      // An Orin has no precompiled engine that fuses on tensor cores for most sizes.
      if (precision == Precision::Float16 && GetParam().architecture == h100().architecture) {
        const bool has_swish = layer.node.find("QuickGelu") != std::string::npos;
        const std::string kinds = has_swish ? "plain" : layer.kinds_in_16_bits();
        EXPECT_EQ(compiled.convolutions[0].candidate, text("cudnn:{}:0", kinds.substr(0, kinds.find(' '))));
      }
    }
  }
}

TEST_P(Convolutions, ComeBackFromTheCache) {
  const TemporaryFolder folder;
  SessionOptions options{.precision = Precision::BFloat16};
  options.cache_dir = folder.path();
  const ir::Graph graph = parse_graph(kImage + "\n%y = " + kConv + " -> LeakyRelu(_)\noutput %y");
  const auto stored_plans = [&] {
    use(options);
    EXPECT_EQ(compile_watched(graph).convolutions.at(0).candidate, "cudnn:compiled:0");
    std::vector<ino_t> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.path())) {
      struct stat status{};
      if (entry.is_regular_file() && ::stat(entry.path().c_str(), &status) == 0)
        files.push_back(status.st_ino);
    }
    return files;
  };
  // A plan that was built again would replace its file.
  const std::vector<ino_t> first = stored_plans();
  EXPECT_EQ(first.size(), 1);
  EXPECT_EQ(stored_plans(), first);
}

INSTANTIATE_TEST_SUITE_P(Described, Convolutions, testing::Values(h100(), orin()),
                         [](const auto& instance) { return instance.param.name; });

}  // namespace
}  // namespace graphopt::test
