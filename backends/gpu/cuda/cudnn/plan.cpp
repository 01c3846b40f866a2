#include "gpu/cuda/cudnn/plan.h"

#include <numeric>

namespace graphopt::cuda::cudnn {

Plan::Plan(Descriptor execution_plan, size_t tensor_count)
    : plan_(std::move(execution_plan)),
      tensor_count_(tensor_count),
      workspace_bytes_(plan_.get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)) {}

Call Plan::bind(Stream& stream, std::vector<void*> arguments) const {
  const CudnnApi& api = stream.context().cudnn;
  void* workspace = workspace_bytes_ > 0 ? arguments.back() : nullptr;
  arguments.resize(tensor_count_);
  std::vector<int64_t> ids(tensor_count_);
  std::iota(ids.begin(), ids.end(), 1);

  const Descriptor pack = Descriptor(api, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                              .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
                              .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, arguments)
                              .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace)
                              .finalize();
  return [this, &api, handle = stream.cudnn(), pack] {
    const std::scoped_lock lock(launching_);
    api.execute(handle, plan_.handle(), pack.handle());
  };
}

}  // namespace graphopt::cuda::cudnn
