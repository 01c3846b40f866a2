#include "offline/described.h"

#include "base/format.h"
#include "common/devices.h"
#include "common/forwarding_driver.h"
#include "cpu/backend.h"
#include "gpu/common/backend.h"
#include "gpu/cuda/compiler.h"
#include "gpu/cuda/context.h"
#include "gpu/cuda/driver.h"
#include "machine.h"

namespace graphopt::test {
namespace {

constexpr std::string_view kSharedProperties = R"(
  "warpSize": 32, "maxSharedMemoryPerBlock": 49152, "reservedSharedMemoryPerBlock": 1024,
  "maxRegistersPerSM": 65536, "maxThreadsPerBlock": 1024, "regsPerBlock": 65536,
  "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535], "supportCoopLaunch": 1,
  "pciDeviceId": 0, "isTccDriver": 0, "cudaDeviceId": 0, "driverVer": 13000)";

DescribedGpu described_gpu(const std::string& name, int architecture, std::string_view properties) {
  return {name, architecture,
          text(R"({{"deviceName": "{}", "deviceVer": {}, {}, {}}})", name, 10 * architecture, properties,
               kSharedProperties)};
}

cuda::LibraryNames offline_libraries() { return {.cublas = LIBRARY_DOUBLES}; }

class IdleModule final : public gpu::Module {
 public:
  explicit IdleModule(std::string cubin) : cubin_(std::move(cubin)) {}

  gpu::DeviceKernelPtr kernel(const std::string& name, const gpu::Grid& /*grid*/,
                              std::span<const uint32_t> /*sizes*/) const override {
    EXPECT_NE(cubin_.find(".text." + name), std::string::npos) << name;
    return std::make_shared<gpu::DeviceKernel>();
  }
  std::string binary() const override { return cubin_; }

 private:
  std::string cubin_;
};

class IdleRecording final : public gpu::Recording {
 public:
  void replay() override {}
};

class IdleQueue final : public gpu::Queue {
 public:
  void upload(const void* /*from*/, gpu::Region /*to*/) override {}
  void download(gpu::Region /*from*/, void* /*to*/) override {}
  void copy(gpu::Region /*from*/, gpu::Region /*to*/) override {}
  std::unique_ptr<gpu::Recording> record(std::span<const gpu::Command> /*commands*/) override {
    return std::make_unique<IdleRecording>();
  }
  void finish() override {}
  void follow(void* /*stream*/) override {}
  void precede(void* /*stream*/) override {}
};

/// A base class, so that the real driver outlives the one that forwards to it.
struct RealDriver {
  std::unique_ptr<gpu::Driver> real;
};

class DescribedDriver final : RealDriver, public ForwardingDriver {
 public:
  DescribedDriver(const DescribedGpu& gpu, const SessionOptions& options)
      : RealDriver{cuda::open_driver(0, options, offline_libraries(), gpu.properties)},
        ForwardingDriver(*real, options),
        context_(std::make_shared<const cuda::Context>(0, offline_libraries())) {}

  gpu::Memory allocate(size_t /*bytes*/, gpu::Access /*access*/) const override {
    return std::make_shared<char>();
  }
  std::unique_ptr<gpu::Module> compile(const std::string& source) const override {
    return load(compile_cubin(context_->nvrtc, source, context_->gpu.architecture));
  }
  std::unique_ptr<gpu::Module> load(std::string_view binary) const override {
    return std::make_unique<IdleModule>(std::string(binary));
  }
  std::unique_ptr<gpu::Queue> make_queue() const override { return std::make_unique<IdleQueue>(); }

 private:
  cuda::ContextPtr context_;
};

}  // namespace

const DescribedGpu& h100() {
  static const DescribedGpu kGpu = described_gpu("H100", 90, R"(
    "multiProcessorCount": 132, "maxSharedMemoryPerBlockOptin": 232448, "maxCtasPerSM": 32,
    "maxThreadsPerSM": 2048, "totalGlobalMem": 85029158912, "smClockRateKHz": 1980000,
    "memClockRateKHz": 2619000, "l2CacheSize": 52428800)");
  return kGpu;
}

const DescribedGpu& orin() {
  static const DescribedGpu kGpu = described_gpu("Orin", 87, R"(
    "multiProcessorCount": 16, "maxSharedMemoryPerBlockOptin": 166912, "maxCtasPerSM": 16,
    "maxThreadsPerSM": 1536, "totalGlobalMem": 32000000000, "smClockRateKHz": 1300000,
    "memClockRateKHz": 1300000, "l2CacheSize": 4194304)");
  return kGpu;
}

void DescribedTest::SetUp() {
  try {
    open(h100());
  } catch (const Error& error) {
    ASSERT_FALSE(is_required("cuda")) << error.what();
    GTEST_SKIP() << error.what();
  }
}

std::unique_ptr<gpu::Driver> DescribedTest::open(const DescribedGpu& gpu, const SessionOptions& options) {
  doubles::machine().architectures = {gpu.architecture};
  return std::make_unique<DescribedDriver>(gpu, options);
}

Inspection DescribedTest::compile_for(const DescribedGpu& gpu, const ir::Graph& graph,
                                      const SessionOptions& options) {
  return compile_on(open(gpu, options), graph, options);
}

Inspection DescribedTest::compile_on(std::unique_ptr<gpu::Driver> driver, const ir::Graph& graph,
                                     SessionOptions options) {
  options.backend = "cuda";
  options.threads = 1;
  return compile(graph, options, gpu::make_backend(std::move(driver), cpu::make_backend(options), options))
      ->inspect();
}

}  // namespace graphopt::test
