#pragma once

#include <graphopt/export.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace graphopt {

enum class ErrorCode {
  InvalidArgument,     ///< A wrong option, pass name or use of the API.
  FileError,           ///< A file cannot be opened, read or written.
  InvalidModel,        ///< The model is damaged or breaks ONNX's rules.
  Unsupported,         ///< The request is valid, but graphopt does not implement it.
  InvalidInput,        ///< An input tensor or input file does not fit.
  BackendUnavailable,  ///< The chosen backend cannot start.
  Cancelled,           ///< The run was cancelled or passed its deadline.
  OutOfMemory,
  Internal,     ///< A fault in graphopt or in a library that it uses.
  DeviceError,  ///< A GPU, its driver or one of its libraries failed or was lost.
  NotFinite,    ///< SessionOptions::check_finite found NaN or an infinity.
};

GRAPHOPT_API std::string_view to_string(ErrorCode code) noexcept;

/// The only exception that the library throws.
class GRAPHOPT_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace graphopt
