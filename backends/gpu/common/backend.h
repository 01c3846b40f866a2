#pragma once

#include <memory>
#include <string>

#include "gpu/common/binaries.h"
#include "gpu/common/device_api.h"
#include "gpu/common/policy.h"
#include "gpu/common/probe.h"
#include "gpu/common/weights.h"
#include "target/tuner.h"

namespace graphopt::gpu {

/// A GPU, and a backend on the host for the nodes that stay there.
class Backend final : public target::Backend {
 public:
  Backend(std::unique_ptr<Driver> driver, std::unique_ptr<target::Backend> host,
          const SessionOptions& options);

  const Driver& driver() const { return *driver_; }

  int threads() const override { return host_->threads(); }
  bool supports_fused(const ir::Node& node) const override;
  std::optional<target::LayoutOffer> offer(const ir::Node& node, ir::Layout region) const override;
  double reorder_cost(const ir::Type& type, ir::Layout layout) const override;

  /// A gpu::Kernel for each node on the device but a Memcpy, which the executable carries out itself.
  target::KernelPtr lower(const ir::Node& node) const override;

  std::unique_ptr<target::Executable> compile(target::Plan plan) const override;
  const target::DeviceApi& device_api() const override { return device_api_; }
  std::vector<std::string> warnings() const override;

  const target::Placement* placement() const override { return &policy_; }
  target::IntegerSupport integer_support() const override {
    return driver_->has_integer_convolutions() ? target::IntegerSupport::Convolutions
                                               : target::IntegerSupport::None;
  }
  TuningReport tune(target::Specializer specialize) const override;
  const target::TimingStore* timings() const override { return &tuner_.timings(); }
  target::KernelCache* kernel_cache() const override { return &driver_->kernel_cache(); }

 private:
  /// The first candidate within the limits that applies and can be launched.
  std::unique_ptr<Kernel> select(const ir::Node& node, GroupLimits limits) const;

  /// Replaces a kernel whose work-groups of `unfit_size` the device cannot run.
  std::unique_ptr<Kernel> shrink(const ir::Node& node, const Kernel& kernel, size_t unfit_size) const;

  /// Compiles the plan's generated kernels, and shrinks them until they fit.
  Binaries build_program(target::Plan& plan) const;

  SessionOptions options_;
  std::unique_ptr<Driver> driver_;
  std::unique_ptr<target::Backend> host_;
  DeviceApi device_api_;
  Policy policy_;
  WeightStore weights_;
  ModuleStore modules_;
  LaunchProbe probe_;
  target::Tuner tuner_;
};

std::unique_ptr<target::Backend> make_backend(std::unique_ptr<Driver> driver,
                                              std::unique_ptr<target::Backend> host,
                                              const SessionOptions& options);

}  // namespace graphopt::gpu
