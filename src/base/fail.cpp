#include "base/fail.h"

#include <new>
#include <stdexcept>

namespace graphopt {

std::string_view to_string(ErrorCode code) noexcept {
  switch (code) {
    case ErrorCode::InvalidArgument:
      return "invalid argument";
    case ErrorCode::FileError:
      return "file error";
    case ErrorCode::InvalidModel:
      return "invalid model";
    case ErrorCode::Unsupported:
      return "unsupported";
    case ErrorCode::InvalidInput:
      return "invalid input";
    case ErrorCode::BackendUnavailable:
      return "backend unavailable";
    case ErrorCode::Cancelled:
      return "cancelled";
    case ErrorCode::OutOfMemory:
      return "out of memory";
    case ErrorCode::DeviceError:
      return "device error";
    case ErrorCode::NotFinite:
      return "not finite";
    case ErrorCode::Internal:
      break;
  }
  return "internal error";
}

void rethrow_as_error(std::string_view context) {
  const std::string prefix = context.empty() ? "" : std::string(context) + ": ";
  try {
    throw;
  } catch (const Error& error) {
    throw Error(error.code(), prefix + error.what());
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::OutOfMemory, prefix + "out of memory");
  } catch (const std::length_error&) {
    throw Error(ErrorCode::OutOfMemory, prefix + "out of memory");
  } catch (const std::exception& error) {
    throw Error(ErrorCode::Internal, prefix + error.what());
  }
}

void rethrow_blaming_input(std::string_view context) {
  try {
    rethrow_as_error(context);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidModel) throw;
    throw Error(ErrorCode::InvalidInput, error.what());
  }
}

}  // namespace graphopt
