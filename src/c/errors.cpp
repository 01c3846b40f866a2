#include "c/errors.h"

#include <new>

struct graphopt_error {
  graphopt::ErrorCode code;
  std::string message;
};

namespace graphopt::c {
namespace {

constexpr int32_t number_of(ErrorCode code) { return static_cast<int32_t>(code) + 1; }

static_assert(number_of(ErrorCode::InvalidArgument) == GRAPHOPT_INVALID_ARGUMENT);
static_assert(number_of(ErrorCode::NotFinite) == GRAPHOPT_NOT_FINITE);

/// For when not even an error can be allocated.
graphopt_error no_memory{ErrorCode::OutOfMemory, "out of memory"};

graphopt_error* copy_current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return new graphopt_error{error.code(), error.what()};
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    return new graphopt_error{ErrorCode::Internal, error.what()};
  }
}

}  // namespace

graphopt_error* current_error() noexcept {
  try {
    return copy_current_error();
  } catch (const std::bad_alloc&) {
    return &no_memory;
  }
}

}  // namespace graphopt::c

int32_t graphopt_error_code(const graphopt_error* error) {
  return error != nullptr ? graphopt::c::number_of(error->code) : 0;
}

const char* graphopt_error_message(const graphopt_error* error) {
  return error != nullptr ? error->message.c_str() : "";
}

void graphopt_error_free(graphopt_error* error) {
  if (error != &graphopt::c::no_memory) delete error;
}
