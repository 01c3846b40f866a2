#pragma once

#define ORT_API_MANUAL_INIT
#include <graphopt/graphopt.h>
#include <onnxruntime_cxx_api.h>

#include <exception>
#include <vector>

namespace graphopt::ort_provider {

/// That of ONNX Runtime 1.23. No later function may be called.
inline constexpr uint32_t kApiVersion = 23;

inline constexpr const char* kName = "GraphoptExecutionProvider";

using Nodes = std::vector<Ort::ConstNode>;

/// No exception may reach ONNX Runtime.
template <class Body>
OrtStatus* status_of(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    const bool is_callers =
        error.code() == ErrorCode::InvalidInput || error.code() == ErrorCode::InvalidArgument;
    return Ort::GetApi().CreateStatus(is_callers ? ORT_INVALID_ARGUMENT : ORT_FAIL, error.what());
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

/// It borrows the memory. Both libraries number the types as ONNX does.
inline Tensor view_of(const Ort::ConstValue& value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  return Tensor::view(static_cast<ElementType>(info.GetElementType()), value.GetTensorRawData(),
                      info.GetShape());
}

}  // namespace graphopt::ort_provider
