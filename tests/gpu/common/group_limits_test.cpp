#include <gmock/gmock.h>

#include <algorithm>

#include "backend_test.h"
#include "common/expectations.h"
#include "common/forwarding_driver.h"
#include "cpu/backend.h"
#include "gpu/common/backend.h"
#include "registry/registry.h"

// Devices, and single kernels, that allow less than the generator would like.

namespace graphopt::test {
namespace {

/// The largest work-group that compiled kernels allow, and the largest that was taken from them.
struct GroupSizes {
  size_t allowed;
  size_t taken = 0;
};

class LimitedModule final : public gpu::Module {
 public:
  LimitedModule(std::unique_ptr<gpu::Module> real, GroupSizes& sizes)
      : real_(std::move(real)), sizes_(sizes) {}

  gpu::DeviceKernelPtr kernel(const std::string& name, const gpu::Grid& grid,
                              std::span<const uint32_t> sizes) const override {
    sizes_.taken = std::max(sizes_.taken, grid.group_size[0]);
    return real_->kernel(name, grid, sizes);
  }
  bool fits(const std::string& name, const gpu::Grid& grid) const override {
    return grid.group_size[0] <= sizes_.allowed && real_->fits(name, grid);
  }
  std::string binary() const override { return real_->binary(); }

 private:
  std::unique_ptr<gpu::Module> real_;
  GroupSizes& sizes_;
};

/// It has no libraries.
class LimitedDriver final : public ForwardingDriver {
 public:
  LimitedDriver(const gpu::Driver& real, gpu::GroupLimits limits, GroupSizes& sizes)
      : ForwardingDriver(real), info_(real.info()), sizes_(sizes) {
    libraries_.clear();
    info_.group_limits.items = std::min(info_.group_limits.items, limits.items);
    info_.group_limits.local_bytes = std::min(info_.group_limits.local_bytes, limits.local_bytes);
  }

  const gpu::DriverInfo& info() const override { return info_; }
  std::unique_ptr<gpu::Module> compile(const std::string& source) const override {
    return std::make_unique<LimitedModule>(ForwardingDriver::compile(source), sizes_);
  }

 private:
  gpu::DriverInfo info_;
  GroupSizes& sizes_;
};

class SmallGroups : public BackendTest {
 protected:
  std::unique_ptr<runtime::Program> compile_within(gpu::GroupLimits device, const ir::Graph& graph,
                                                   bool tunes = false) {
    const SessionOptions chosen{.backend = GetParam(), .threads = 1, .tune = tunes};
    if (!real_) real_ = registry::make_backend(chosen);
    auto driver =
        std::make_unique<LimitedDriver>(dynamic_cast<gpu::Backend&>(*real_).driver(), device, sizes_);
    return compile(graph, chosen, gpu::make_backend(std::move(driver), cpu::make_backend(chosen), chosen));
  }

  static ir::Graph product() {
    return parse_graph("input %x: float32[390,21]  %y = MatMul(%x, float32[21,385]{...})  output %y");
  }

  GroupSizes sizes_{gpu::kMaxGroupSize};
  std::unique_ptr<target::Backend> real_;
};

TEST_P(SmallGroups, OfTheDeviceAreKeptToFromTheStart) {
  const ir::Graph graph = parse_graph(R"(
    input %x: float32[1,5,19,17]
    %c = Conv(%x, float32[37,5,3,3]{...}, float32[37]{...}) {pads=[1,1,1,1]}
    %r = Reshape(%c, int64[2]{37,323})
    %s = Softmax(%r)
    %both = Concat(%s, %r) {axis=1}
    %y = Transpose(%both)
    output %y)");
  sizes_.allowed = gpu::kMinGroupSize;
  const auto program = compile_within({gpu::kMinGroupSize, gpu::kMinLocalBytes}, graph);
  EXPECT_EQ(disagreement(*program, graph, random_inputs(graph)), "");
  EXPECT_EQ(sizes_.taken, gpu::kMinGroupSize);
  for (const StepReport& step : program->inspect().steps) EXPECT_NE(step.choice, "fallback") << step.op;
}

TEST_P(SmallGroups, OfOneKernelGetASmallerTile) {
  const ir::Graph graph = product();
  sizes_.allowed = 48;
  const auto program = compile_within({}, graph);
  EXPECT_EQ(disagreement(*program, graph, random_inputs(graph)), "");
  EXPECT_EQ(sizes_.taken, 32);
  if (dynamic_cast<gpu::Backend&>(*real_).driver().info().group_limits.items == 32) return;
  const StepReport step = program->inspect().steps.at(1);
  EXPECT_EQ(step.choice, "fallback");
  EXPECT_THAT(step.reason, testing::ContainsRegex("cannot run generated:.* in work-groups of 64"));
}

TEST_P(SmallGroups, OfOneKernelAreKeptToByTheTuner) {
  const ir::Graph graph =
      parse_graph("input %x: float32[40,9]  %y = MatMul(%x, float32[9,35]{...})  output %y");
  sizes_.allowed = 64;
  const auto program = compile_within({}, graph, true);
  EXPECT_EQ(disagreement(*program, graph, random_inputs(graph)), "");
  EXPECT_LE(sizes_.taken, 64);
  EXPECT_EQ(program->inspect().steps.at(1).choice, "tuned");
}

TEST_P(SmallGroups, BelowTheSmallestFormAreRefused) {
  sizes_.allowed = 16;
  EXPECT_THAT([&] { compile_within({gpu::kMinGroupSize}, product()); },
              fails_with(ErrorCode::Unsupported, "in work-groups of 32, and it has no smaller form"));
}

GRAPHOPT_TEST_ON_GPUS(SmallGroups);

}  // namespace
}  // namespace graphopt::test
