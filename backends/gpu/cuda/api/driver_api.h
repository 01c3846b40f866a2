#pragma once

#include <cuda.h>

#include <string>

#include "gpu/cuda/api/library.h"

namespace graphopt::cuda {

/// "13.0" for 13000.
std::string cuda_version_text(int version);

struct DriverApi final : Library {
  /// Also starts the driver.
  explicit DriverApi(const std::string& name);

  void raise(int status, const char* function) const override;

  /// "CUDA_ERROR_NO_DEVICE (no CUDA-capable device is detected)".
  std::string describe(CUresult status) const;

  // An old driver lacks some of the later functions; its version says more than their names would.
  GRAPHOPT_ENTRY(get_error_name, cuGetErrorName);
  GRAPHOPT_ENTRY(get_error_string, cuGetErrorString);
  GRAPHOPT_ENTRY(driver_get_version, cuDriverGetVersion);
  const int version = supported_version();

  GRAPHOPT_ENTRY(init, cuInit);
  GRAPHOPT_ENTRY(device_get_count, cuDeviceGetCount);
  GRAPHOPT_ENTRY(device_get, cuDeviceGet);
  GRAPHOPT_ENTRY(device_get_name, cuDeviceGetName);
  GRAPHOPT_ENTRY(device_get_attribute, cuDeviceGetAttribute);
  GRAPHOPT_ENTRY(primary_ctx_retain, cuDevicePrimaryCtxRetain);
  GRAPHOPT_ENTRY(primary_ctx_release, cuDevicePrimaryCtxRelease);
  GRAPHOPT_ENTRY(ctx_push_current, cuCtxPushCurrent);
  GRAPHOPT_ENTRY(ctx_pop_current, cuCtxPopCurrent);

  GRAPHOPT_ENTRY(mem_alloc, cuMemAlloc);
  GRAPHOPT_ENTRY(mem_free, cuMemFree);
  GRAPHOPT_ENTRY(mem_get_info, cuMemGetInfo);
  GRAPHOPT_ENTRY(mem_alloc_host, cuMemAllocHost);
  GRAPHOPT_ENTRY(mem_free_host, cuMemFreeHost);
  GRAPHOPT_ENTRY(pointer_get_attributes, cuPointerGetAttributes);
  GRAPHOPT_ENTRY(memcpy_to_device, cuMemcpyHtoDAsync);
  GRAPHOPT_ENTRY(memcpy_to_host, cuMemcpyDtoHAsync);
  GRAPHOPT_ENTRY(memcpy_on_device, cuMemcpyDtoDAsync);

  GRAPHOPT_ENTRY(module_load_data, cuModuleLoadData);
  GRAPHOPT_ENTRY(module_unload, cuModuleUnload);
  GRAPHOPT_ENTRY(module_get_function, cuModuleGetFunction);
  GRAPHOPT_ENTRY(launch_kernel, cuLaunchKernel);

  GRAPHOPT_ENTRY(stream_create, cuStreamCreate);
  GRAPHOPT_ENTRY(stream_destroy, cuStreamDestroy);
  GRAPHOPT_ENTRY(stream_synchronize, cuStreamSynchronize);
  GRAPHOPT_ENTRY(stream_get_ctx, cuStreamGetCtx);
  GRAPHOPT_ENTRY(stream_get_device, cuStreamGetDevice);
  GRAPHOPT_ENTRY(stream_wait_event, cuStreamWaitEvent);
  GRAPHOPT_ENTRY(event_create, cuEventCreate);
  GRAPHOPT_ENTRY(event_destroy, cuEventDestroy);
  GRAPHOPT_ENTRY(event_record, cuEventRecord);

  GRAPHOPT_ENTRY(stream_is_capturing, cuStreamIsCapturing);
  GRAPHOPT_ENTRY(stream_begin_capture, cuStreamBeginCapture);
  GRAPHOPT_ENTRY(stream_end_capture, cuStreamEndCapture);
  GRAPHOPT_ENTRY(stream_get_capture_info, cuStreamGetCaptureInfo);
  GRAPHOPT_ENTRY(stream_update_capture_dependencies, cuStreamUpdateCaptureDependencies);
  GRAPHOPT_ENTRY(graph_destroy, cuGraphDestroy);
  GRAPHOPT_ENTRY(graph_instantiate, cuGraphInstantiateWithFlags);
  GRAPHOPT_ENTRY(graph_exec_destroy, cuGraphExecDestroy);
  GRAPHOPT_ENTRY(graph_launch, cuGraphLaunch);

 private:
  int supported_version() const;
};

}  // namespace graphopt::cuda
