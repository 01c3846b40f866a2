#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// A pretended machine with GPUs, behind test doubles of NVIDIA's libraries. It records every call, fails the
// calls that a test chooses, notes each breach of the libraries' documented rules, and does the work on the
// CPU.

namespace graphopt::test::doubles {

/// For each node of a CUDA Graph, in the order of their capture, those that it waits for.
using Dependencies = std::vector<std::set<size_t>>;

struct Machine {
  // What it is.
  std::vector<int> architectures{90, 86};
  int driver_version = 13000;
  size_t cudnn_version = 91900;
  size_t cudnn_cuda_version = 13000;
  size_t mapping_offset = 0;  ///< From pinned memory's address on the host to that on a GPU.
  size_t memory_bytes = size_t{1} << 30;

  // What goes wrong: the calls from `first_failure` to `last_failure`, and all those of `failing_function`.
  size_t first_failure = SIZE_MAX;
  size_t last_failure = SIZE_MAX;
  std::string failing_function;
  CUresult driver_failure = CUDA_ERROR_LAUNCH_FAILED;

  // What happened.
  std::vector<std::string> calls;
  size_t failures = 0;
  std::vector<std::string> violations;
  std::vector<Dependencies> graphs;
  std::set<std::string> nvrtc_targets;  ///< As in "sm_90" and "compute_90".

  /// The kind of each thing that was handed out and is not yet released.
  std::multimap<const void*, std::string> live;

  /// Of the calls whose name starts so: the symbols carry versions.
  size_t count(std::string_view function) const;
};

Machine& machine();

/// How many contexts this thread has pushed and not popped.
size_t context_depth();

// The rest is for the doubles themselves.

/// Begins every function: it takes the one lock, and records the call.
class Call {
 public:
  explicit Call(const char* function);

  /// Whether the function is to fail. One that releases something still does that.
  bool fails() const { return fails_; }
  CUresult status() const { return fails_ ? machine().driver_failure : CUDA_SUCCESS; }

  /// Notes a violation unless the rule holds. Returns whether it does.
  bool require(bool holds, std::string_view rule) const;

  void require_context() const;
  void require_no_capture() const;
  void wait_for_device() const;
  bool require_device_memory(const void* start, size_t bytes, size_t alignment = 1) const;

  template <class T>
  T* hand_out(T* resource, const char* kind) const {
    machine().live.emplace(resource, kind);
    return resource;
  }

  bool require_live(const void* resource, std::string_view kind) const;

  template <class T>
  void take_back(T* resource, std::string_view kind) const {
    if (forget(resource, kind)) delete resource;
  }

  /// Returns whether it was live.
  bool forget(const void* resource, std::string_view kind) const;

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  const char* function_;
  bool fails_;
};

/// Work is put off until something waits for it, so that a missing wait shows in the results.
using Work = std::function<void()>;

/// Adds work to a stream, or a node to the graph that it is capturing.
void enqueue(const Call& call, CUstream stream, Work work);
bool is_capturing(CUstream stream);
void finish_all_streams();

CUcontext primary_context(int device);
CUcontext current_context();
int device_of(CUcontext context);

/// What the double of NVRTC gives as machine code: this, and then the path of a shared library.
inline constexpr std::string_view kBinaryMark = "host library ";

/// Each kernel of such a library has a function of this type, called KERNEL_launch. It returns false if the
/// group is larger than the kernel's bound. KERNEL_arity is the number of its parameters, of which the first
/// KERNEL_pointers are pointers. The others are sizes, which it takes as the values of `arguments`.
using Launcher = bool(void* const* arguments, unsigned groups, unsigned group_size);

}  // namespace graphopt::test::doubles
