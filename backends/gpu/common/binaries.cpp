#include "gpu/common/binaries.h"

#include <algorithm>
#include <vector>

namespace graphopt::gpu {
namespace {

/// Far more than a model's classes of sizes. It bounds the memory of one whose kernels never repeat.
constexpr size_t kMostKeptPrograms = 64;

std::vector<const Launch*> generated_launches_of(std::span<const Kernel* const> kernels) {
  std::vector<const Launch*> launches;
  for (const Kernel* kernel : kernels) {
    for (const Launch& launch : kernel->sequence().launches) {
      if (std::holds_alternative<GeneratedKernel>(launch.kernel)) launches.push_back(&launch);
    }
  }
  return launches;
}

Binaries all_in(const std::shared_ptr<const Module>& module, std::span<const Launch* const> launches,
                std::string origin) {
  Binaries binaries{.origin = std::move(origin)};
  for (const Launch* launch : launches) binaries.modules[kernel_name(*launch)] = module;
  return binaries;
}

Binaries load_or_compile(const Driver& driver, std::span<const Launch* const> launches) {
  target::KernelCache& cache = driver.kernel_cache();
  const std::string source = program_text(driver.info().dialect, launches);
  const std::string key = driver.info().environment + '\n' + source;
  if (const auto binary = cache.find(key)) {
    if (auto stored = driver.load(*binary)) return all_in(std::move(stored), launches, "cache");
  }
  const std::shared_ptr<const Module> module = driver.compile(source);
  // Some OpenCL drivers compile once more to hand out a binary.
  const std::string failure = cache.takes_binaries() ? cache.store(key, module->binary()) : "";
  return all_in(module, launches, failure.empty() ? "compiled" : "compiled, not stored: " + failure);
}

}  // namespace

DeviceKernelPtr Binaries::kernel(const Launch& launch) const {
  const std::string name = kernel_name(launch);
  const auto& generated = std::get<GeneratedKernel>(launch.kernel);
  return modules.at(name)->kernel(name, generated.grid, generated.sizes);
}

size_t Binaries::unfit_group_size(const Kernel& kernel) const {
  size_t smallest = 0;
  for (const Launch& launch : kernel.sequence().launches) {
    const auto* generated = std::get_if<GeneratedKernel>(&launch.kernel);
    if (generated == nullptr) continue;
    if (const std::string name = kernel_name(launch); modules.at(name)->fits(name, generated->grid)) continue;
    const size_t size = generated->grid.group_size[0];
    if (smallest == 0 || size < smallest) smallest = size;
  }
  return smallest;
}

Binaries compile_binaries(const Driver& driver, std::span<const Kernel* const> kernels) {
  const std::vector<const Launch*> launches = generated_launches_of(kernels);
  if (launches.empty()) return {};
  return all_in(driver.compile(program_text(driver.info().dialect, launches)), launches, "compiled");
}

Binaries ModuleStore::binaries_for(std::span<const Kernel* const> kernels) const {
  const std::vector<const Launch*> launches = generated_launches_of(kernels);
  Binaries found;
  const auto find = [&](const Launch* launch) {
    const std::string name = kernel_name(*launch);
    const auto program =
        std::ranges::find_if(programs_, [&](const Binaries& kept) { return kept.modules.contains(name); });
    if (program == programs_.end()) return false;
    found.modules[name] = program->modules.at(name);
    found.origin = program->origin;
    return true;
  };
  if (const std::scoped_lock lock(mutex_); std::ranges::all_of(launches, find)) return found;

  Binaries built = load_or_compile(driver_, launches);
  const std::scoped_lock lock(mutex_);
  programs_.push_front(built);
  if (programs_.size() > kMostKeptPrograms) programs_.pop_back();
  return built;
}

}  // namespace graphopt::gpu
