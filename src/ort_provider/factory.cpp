#include <memory>
#include <span>

#include "provider.h"

// What ONNX Runtime looks for in the library of a plug-in execution provider.

namespace graphopt::ort_provider {
namespace {

/// It takes and gives the host's memory, whichever backend it runs on.
void offer_processor(OrtEpFactory* factory, std::span<const OrtHardwareDevice* const> hardware,
                     std::span<OrtEpDevice*> room, size_t& count) {
  count = 0;
  for (const OrtHardwareDevice* device : hardware) {
    if (count == 0 && !room.empty() && Ort::ConstHardwareDevice(device).Type() == OrtHardwareDeviceType_CPU)
      Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(factory, device, nullptr, nullptr, &room[count++]));
  }
}

OrtEpFactory make_factory() {
  OrtEpFactory factory{};
  factory.ort_version_supported = kApiVersion;
  factory.GetName = [](const OrtEpFactory*) noexcept { return kName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "graphopt"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return GRAPHOPT_VERSION; };
  factory.GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* hardware,
                                   size_t hardware_count, OrtEpDevice** devices, size_t room,
                                   size_t* count) noexcept {
    return status_of([&] { offer_processor(self, {hardware, hardware_count}, {devices, room}, *count); });
  };
  factory.CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*,
                        size_t, const OrtSessionOptions* options, const OrtLogger* logger,
                        OrtEp** provider) noexcept {
    return status_of(
        [&] { *provider = std::make_unique<Provider>(Ort::ConstSessionOptions(options), logger).release(); });
  };
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };
  factory.CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                               OrtAllocator** allocator) noexcept -> OrtStatus* {
    *allocator = nullptr;
    return nullptr;
  };
  factory.ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory.CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
    *transfer = nullptr;
    return nullptr;
  };
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

}  // namespace
}  // namespace graphopt::ort_provider

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime's names.
extern "C" OrtStatus* CreateEpFactories(const char* /*name*/, const OrtApiBase* base,
                                        const OrtLogger* /*logger*/, OrtEpFactory** factories, size_t room,
                                        size_t* count) {
  using namespace graphopt::ort_provider;
  Ort::InitApi(base->GetApi(kApiVersion));
  static OrtEpFactory factory = make_factory();
  *count = room > 0 ? 1 : 0;
  if (room > 0) factories[0] = &factory;
  return nullptr;
}

extern "C" OrtStatus* ReleaseEpFactory(OrtEpFactory* /*factory*/) { return nullptr; }
// NOLINTEND(readability-identifier-naming)
