#include "gpu/cuda/cudnn/problem.h"

#include <algorithm>

#include "gpu/cuda/library_call.h"

namespace graphopt::cuda::cudnn {
namespace {

cudnnDataType_t data_type_of(ElementType element) {
  if (element == ElementType::Int8) return CUDNN_DATA_INT8;
  return element == ElementType::Float16 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
}

class Describer {
 public:
  Describer(const CudnnApi& api, const Problem& problem)
      : api_(api), problem_(problem), last_virtual_id_(static_cast<int64_t>(problem.tensor_count())) {}

  std::vector<Descriptor> operations() {
    const Descriptor image = stored(problem_.image, problem_.element);
    const Descriptor filters = stored(problem_.filters, problem_.element);
    const Descriptor result = stored(problem_.result, problem_.result_element());

    size_t steps_left = problem_.epilogue.size();
    const auto next_result = [&] { return steps_left-- == 0 ? result : intermediate(); };
    Descriptor running = next_result();
    std::vector operations{convolution(image, filters, running)};
    for (const Pointwise& step : problem_.epilogue) {
      const Descriptor input = std::exchange(running, next_result());
      operations.push_back(pointwise(step, input, running));
    }
    return operations;
  }

 private:
  Descriptor tensor(const Shape& shape, ElementType element, int64_t id, bool is_virtual) const {
    return Descriptor(api_, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, data_type_of(element))
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
        .set(CUDNN_ATTR_TENSOR_STRIDES, Form::channels_last(element, shape).strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, int64_t{gpu::kTensorAlignment})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, is_virtual)
        .finalize();
  }

  Descriptor stored(const Shape& shape, ElementType element) {
    return tensor(shape, element, ++last_stored_id_, false);
  }

  /// The precompiled engines take a fusion only if what lies between its steps is float32.
  Descriptor intermediate() {
    return tensor(problem_.result, ElementType::Float32, ++last_virtual_id_, true);
  }

  Descriptor convolution(const Descriptor& image, const Descriptor& filters, const Descriptor& result) const {
    const Descriptor window =
        Descriptor(api_, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE,
                 problem_.element == ElementType::Int8 ? CUDNN_DATA_INT32 : CUDNN_DATA_FLOAT)
            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
            .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, int64_t{std::ssize(problem_.strides)})
            .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, problem_.strides)
            .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, problem_.dilations)
            .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, problem_.pads_before)
            .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, problem_.pads_after)
            .finalize();
    return Descriptor(api_, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, image)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, filters)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, result)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1.0F)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0.0F)
        .finalize();
  }

  Descriptor pointwise(const Pointwise& step, const Descriptor& input, const Descriptor& result) {
    Descriptor function(api_, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, step.mode).set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_DATA_FLOAT);
    if (step.parameter) function.set(step.parameter->first, step.parameter->second);

    Descriptor operation(api_, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
        .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, input)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
    if (!step.operand.empty())
      operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, stored(step.operand, problem_.element));
    return operation.finalize();
  }

  const CudnnApi& api_;
  const Problem& problem_;
  int64_t last_stored_id_ = 0;
  int64_t last_virtual_id_;
};

}  // namespace

size_t Problem::tensor_count() const {
  return 3 + std::ranges::count_if(epilogue, [](const Pointwise& step) { return !step.operand.empty(); });
}

std::vector<Descriptor> describe_operations(const CudnnApi& api, const Problem& problem) {
  return Describer(api, problem).operations();
}

}  // namespace graphopt::cuda::cudnn
