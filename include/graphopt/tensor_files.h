#pragma once

#include <graphopt/any_value.h>
#include <graphopt/export.h>
#include <graphopt/tensor.h>

#include <string>
#include <utility>
#include <vector>

namespace graphopt {

/// NumPy's .npy format.
GRAPHOPT_API Tensor load_npy(const std::string& path);
GRAPHOPT_API void save_npy(const std::string& path, const Tensor& tensor);

/// The arrays of a NumPy .npz archive, compressed or not, with their names and in its order.
GRAPHOPT_API std::vector<std::pair<std::string, Tensor>> load_npz(const std::string& path);

/// One serialized ONNX TensorProto, as in the .pb files of ONNX's tests.
GRAPHOPT_API Tensor load_tensor_proto(const std::string& path);
GRAPHOPT_API void save_tensor_proto(const std::string& path, const Tensor& tensor,
                                    const std::string& name = {});

/// The name that such a file gives its tensor. Empty if it gives none, or holds something else.
GRAPHOPT_API std::string tensor_proto_name(const std::string& path);

/// A TensorProto, a SequenceProto, a MapProto or an OptionalProto. The bytes do not say which, so `kind` has
/// to.
GRAPHOPT_API AnyValue load_value_proto(const std::string& path, ValueKind kind);

}  // namespace graphopt
