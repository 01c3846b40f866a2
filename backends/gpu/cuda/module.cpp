#include "gpu/cuda/module.h"

#include <vector>

#include "gpu/cuda/stream.h"

namespace graphopt::cuda {
namespace {

using ModulePtr = std::shared_ptr<CUmod_st>;

class Kernel final : public DeviceKernel {
 public:
  Kernel(ModulePtr module, CUfunction function, const gpu::Grid& grid, std::span<const uint32_t> sizes)
      : module_(std::move(module)), function_(function), grid_(grid), sizes_(sizes.begin(), sizes.end()) {}

  Call bind(Stream& stream, std::vector<void*> arguments) const override {
    // The driver takes the address of each argument.
    const auto values = std::make_shared<std::vector<void*>>(std::move(arguments));
    std::vector<void*> addresses;
    for (void*& value : *values) addresses.push_back(static_cast<void*>(&value));
    for (const uint32_t& size : sizes_) addresses.push_back(const_cast<uint32_t*>(&size));
    return [this, &stream, values, addresses]() mutable {
      const auto& [groups, size] = grid_;
      stream.context().driver.launch_kernel(function_, groups[0], groups[1], groups[2], size[0], size[1],
                                            size[2],
                                            /*sharedMemBytes=*/0, stream.handle(), addresses.data(), nullptr);
    };
  }

 private:
  ModulePtr module_;
  CUfunction function_;
  gpu::Grid grid_;
  std::vector<uint32_t> sizes_;
};

class Module final : public gpu::Module {
 public:
  Module(ContextPtr context, ModulePtr module, std::string image)
      : context_(std::move(context)), module_(std::move(module)), image_(std::move(image)) {}

  gpu::DeviceKernelPtr kernel(const std::string& name, const gpu::Grid& grid,
                              std::span<const uint32_t> sizes) const override {
    const Context::Scope scope(*context_);
    CUfunction function = nullptr;
    context_->driver.module_get_function(&function, module_.get(), name.c_str());
    return std::make_shared<Kernel>(module_, function, grid, sizes);
  }

  std::string binary() const override { return image_; }

 private:
  ContextPtr context_;
  ModulePtr module_;
  std::string image_;
};

bool blames_binary(CUresult status) {
  return status == CUDA_ERROR_INVALID_IMAGE || status == CUDA_ERROR_NO_BINARY_FOR_GPU ||
         status == CUDA_ERROR_INVALID_SOURCE || status == CUDA_ERROR_INVALID_PTX ||
         status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
}

}  // namespace

std::unique_ptr<gpu::Module> load_module(const ContextPtr& context, std::string image) {
  const DriverApi& api = context->driver;
  const Context::Scope scope(*context);
  CUmodule module = nullptr;
  const CUresult status = api.module_load_data.unchecked(&module, image.c_str());
  if (blames_binary(status)) return nullptr;
  api.module_load_data.check(status);
  return std::make_unique<Module>(context, context->own(module, api.module_unload), std::move(image));
}

}  // namespace graphopt::cuda
