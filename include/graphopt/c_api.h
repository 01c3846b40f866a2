#pragma once

// graphopt's sessions for C99, and through it for other languages. docs/api.md has an example.
//
// A function that can fail returns NULL or an error, which the caller frees; what it would have made is then
// NULL. Every `_free` takes NULL. A session may be used by many threads at once.

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.

#include <graphopt/export.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct graphopt_error graphopt_error;
typedef struct graphopt_options graphopt_options;
typedef struct graphopt_session graphopt_session;
typedef struct graphopt_result graphopt_result;

/// Those of graphopt::ErrorCode.
enum {
  GRAPHOPT_INVALID_ARGUMENT = 1,
  GRAPHOPT_FILE_ERROR = 2,
  GRAPHOPT_INVALID_MODEL = 3,
  GRAPHOPT_UNSUPPORTED = 4,
  GRAPHOPT_INVALID_INPUT = 5,
  GRAPHOPT_BACKEND_UNAVAILABLE = 6,
  GRAPHOPT_CANCELLED = 7,
  GRAPHOPT_OUT_OF_MEMORY = 8,
  GRAPHOPT_INTERNAL = 9,
  GRAPHOPT_DEVICE_ERROR = 10,
  GRAPHOPT_NOT_FINITE = 11
};

/// The usual element types. Every other value of ONNX's TensorProto.DataType works too, except STRING.
enum {
  GRAPHOPT_FLOAT32 = 1,
  GRAPHOPT_UINT8 = 2,
  GRAPHOPT_INT8 = 3,
  GRAPHOPT_UINT16 = 4,
  GRAPHOPT_INT16 = 5,
  GRAPHOPT_INT32 = 6,
  GRAPHOPT_INT64 = 7,
  GRAPHOPT_BOOL = 9,
  GRAPHOPT_FLOAT16 = 10,
  GRAPHOPT_FLOAT64 = 11,
  GRAPHOPT_UINT32 = 12,
  GRAPHOPT_UINT64 = 13,
  GRAPHOPT_BFLOAT16 = 16
};

enum { GRAPHOPT_LOG_INFO = 0, GRAPHOPT_LOG_WARNING = 1 };

/// Dense, row-major elements in the host's memory. It owns nothing.
typedef struct graphopt_tensor {
  const char* name;  ///< NULL stands for the model's input or output in this place.
  int32_t type;
  int32_t rank;          ///< In a model's description, -1 if it is unknown.
  const int64_t* shape;  ///< In a model's description, -1 stands for a free dimension.
  void* data;            ///< An input's is only read.
  size_t byte_size;      ///< Of the memory at `data`, which must hold the shape's elements.
} graphopt_tensor;

GRAPHOPT_API const char* graphopt_version(void);

/// As graphopt::set_log_callback(). The message lasts for the call.
typedef void (*graphopt_log_callback)(void* context, int32_t level, const char* message);
GRAPHOPT_API graphopt_error* graphopt_set_log_callback(graphopt_log_callback callback, void* context);

/// 0 and "" for NULL.
GRAPHOPT_API int32_t graphopt_error_code(const graphopt_error* error);
GRAPHOPT_API const char* graphopt_error_message(const graphopt_error* error);
GRAPHOPT_API void graphopt_error_free(graphopt_error* error);

GRAPHOPT_API graphopt_error* graphopt_options_create(graphopt_options** options);

/// Such as "threads" and "2", or "disable" and a pass's name. docs/options.md lists the keys.
GRAPHOPT_API graphopt_error* graphopt_options_set(graphopt_options* options, const char* key,
                                                  const char* value);

/// Takes over what an options file says.
GRAPHOPT_API graphopt_error* graphopt_options_load(graphopt_options* options, const char* path);
GRAPHOPT_API void graphopt_options_free(graphopt_options* options);

/// `options` may be NULL. Neither they nor the bytes are needed afterwards.
GRAPHOPT_API graphopt_error* graphopt_session_open(const char* path, const graphopt_options* options,
                                                   graphopt_session** session);
GRAPHOPT_API graphopt_error* graphopt_session_from_memory(const void* bytes, size_t size,
                                                          const graphopt_options* options,
                                                          graphopt_session** session);
GRAPHOPT_API void graphopt_session_free(graphopt_session* session);

/// Descriptions without data, which last as long as the session.
GRAPHOPT_API const graphopt_tensor* graphopt_session_inputs(const graphopt_session* session, size_t* count);
GRAPHOPT_API const graphopt_tensor* graphopt_session_outputs(const graphopt_session* session, size_t* count);

/// The inputs that have a default. A run feeds one by giving it with its name.
GRAPHOPT_API const graphopt_tensor* graphopt_session_overridable_inputs(const graphopt_session* session,
                                                                        size_t* count);

/// Compiles for these inputs now. Only their names and shapes are read.
GRAPHOPT_API graphopt_error* graphopt_session_prepare(const graphopt_session* session,
                                                      const graphopt_tensor* inputs, size_t input_count);

/// A run that takes more than `timeout_ms` is cancelled; 0 sets no limit.
GRAPHOPT_API graphopt_error* graphopt_session_run(const graphopt_session* session,
                                                  const graphopt_tensor* inputs, size_t input_count,
                                                  uint32_t timeout_ms, graphopt_result** result);

/// Writes into the caller's memory: one tensor for each output, in the model's order.
GRAPHOPT_API graphopt_error* graphopt_session_run_into(const graphopt_session* session,
                                                       const graphopt_tensor* inputs, size_t input_count,
                                                       const graphopt_tensor* outputs, size_t output_count,
                                                       uint32_t timeout_ms);

// For tensors on a GPU, whose `data` is a device pointer for CUDA and a cl_mem for OpenCL. On a backend
// without a GPU, the device is the host.

/// All zero, or NULL in its place, is a run from the host to the host with no time limit.
typedef struct graphopt_run_options {
  uint32_t timeout_ms;
  void* stream;                  ///< As graphopt::RunOptions::stream.
  const bool* inputs_on_device;  ///< One for each tensor that is given, or NULL if all are on the host.
  bool outputs_on_device;
} graphopt_run_options;

GRAPHOPT_API graphopt_error* graphopt_session_run_with(const graphopt_session* session,
                                                       const graphopt_tensor* inputs, size_t input_count,
                                                       const graphopt_run_options* options,
                                                       graphopt_result** result);

GRAPHOPT_API graphopt_error* graphopt_session_run_into_with(const graphopt_session* session,
                                                            const graphopt_tensor* inputs, size_t input_count,
                                                            const graphopt_tensor* outputs,
                                                            size_t output_count,
                                                            const graphopt_run_options* options);

/// Copies a tensor from the session's device into `size` bytes of the host, as graphopt::Session::to_host().
GRAPHOPT_API graphopt_error* graphopt_session_to_host(const graphopt_session* session,
                                                      const graphopt_tensor* tensor, void* bytes,
                                                      size_t size);

/// As graphopt::State. It may outlive its session's handle.
typedef struct graphopt_state graphopt_state;

/// An output that is the next run's input.
typedef struct graphopt_state_link {
  const char* output;
  const char* input;
} graphopt_state_link;

/// With no links, each output `present*` goes to the input `past*` or `past_key_values*`.
GRAPHOPT_API graphopt_error* graphopt_session_make_state(const graphopt_session* session,
                                                         const graphopt_state_link* links, size_t link_count,
                                                         graphopt_state** state);

/// The result has only the outputs that the state does not take.
GRAPHOPT_API graphopt_error* graphopt_session_run_state(const graphopt_session* session,
                                                        const graphopt_tensor* inputs, size_t input_count,
                                                        graphopt_state* state,
                                                        const graphopt_run_options* options,
                                                        graphopt_result** result);

GRAPHOPT_API graphopt_error* graphopt_state_length(const graphopt_state* state, int64_t* length);
GRAPHOPT_API graphopt_error* graphopt_state_reset(graphopt_state* state);
GRAPHOPT_API graphopt_error* graphopt_state_truncate(graphopt_state* state, int64_t length);
GRAPHOPT_API graphopt_error* graphopt_state_fork(const graphopt_state* state, graphopt_state** copy);
GRAPHOPT_API void graphopt_state_free(graphopt_state* state);

/// In the model's order. They last as long as the result, which may outlive its session.
GRAPHOPT_API const graphopt_tensor* graphopt_result_outputs(const graphopt_result* result, size_t* count);
GRAPHOPT_API void graphopt_result_free(graphopt_result* result);

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-*, readability-identifier-naming)
