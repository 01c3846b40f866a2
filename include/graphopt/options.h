#pragma once

#include <graphopt/export.h>
#include <graphopt/frame.h>
#include <graphopt/passes.h>
#include <graphopt/tensor.h>
#include <graphopt/thread_pool.h>
#include <graphopt/tuning.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace graphopt {

/// How float32 convolutions and products are computed. A backend refuses a precision that it, or the
/// processor, lacks.
enum class Precision { Float32, TF32, Float16, BFloat16 };

/// How the launches recorded for a GPU are given to its driver. A device refuses a way that it lacks.
enum class Replay {
  Automatic,   ///< A compiled file's, or else the first of the others that the device has.
  Graph,       ///< A CUDA Graph, or an OpenCL command buffer.
  OutOfOrder,  ///< One by one, each waiting for the events of those that it depends on. OpenCL only.
  InOrder,     ///< One by one, each after the one before.
};

/// "float32", "tf32", "float16" or "bfloat16".
GRAPHOPT_API std::string_view to_string(Precision precision);

/// "automatic", "graph", "out-of-order" or "in-order".
GRAPHOPT_API std::string_view to_string(Replay replay);

/// From those names in any letter case, and from "fp32", "fp16" and "bf16".
GRAPHOPT_API Precision precision_named(std::string_view name);
GRAPHOPT_API Replay replay_named(std::string_view name);

/// The backends in this build, and those registered with it. Whether one can start shows when it is used.
GRAPHOPT_API std::vector<std::string> available_backends();

/// The names of the CPU's algorithms for convolutions and matrix products.
GRAPHOPT_API std::vector<std::string> available_algorithms();

/// A backend's name that knows whether it was set. It is "cpu" until then, but yields to a compiled file's.
class BackendSetting : public std::string {
 public:
  BackendSetting() : std::string("cpu") {}

  template <class Name, class = std::enable_if_t<std::is_constructible_v<std::string, Name> &&
                                                 !std::is_same_v<std::decay_t<Name>, BackendSetting>>>
  BackendSetting(Name&& name) : std::string(std::forward<Name>(name)), is_assigned_(true) {}

  bool is_set() const { return is_assigned_ || compare("cpu") != 0; }  // NOLINT(readability-string-compare)

 private:
  bool is_assigned_ = false;
};

/// A Precision that knows whether it was set. It is Float32 until then, but yields to a compiled file's.
class PrecisionSetting {
 public:
  constexpr PrecisionSetting() = default;
  constexpr PrecisionSetting(Precision precision) : precision_(precision), is_set_(true) {}

  constexpr operator Precision() const { return precision_; }
  constexpr explicit operator int() const { return static_cast<int>(precision_); }

  constexpr bool is_set() const { return is_set_; }

 private:
  Precision precision_ = Precision::Float32;
  bool is_set_ = false;
};

/// Past one of these a model or a run is refused, before the memory is allocated.
struct Limits {
  /// With those in bodies, and in each call of a function.
  size_t max_nodes = 5'000'000;

  /// Of bodies and function calls within one another. It may be up to 256.
  size_t max_nesting = 64;

  /// For the model's weights together, and for each tensor, sequence and arena. 0 takes the smaller of the
  /// machine's memory and the cgroup's limit.
  size_t max_memory_bytes = 0;
};

/// A compiled file supplies the options that are left unset, empty or 0. Those that are set overrule it.
struct SessionOptions {
  /// One of available_backends(): "cpu"; "cuda" or "opencl", with a device's number as in "cuda:1"; or
  /// "reference" for the plain kernels that every other is tested against.
  BackendSetting backend;

  /// The threads that one run uses. 0 takes the pool's, or one for each physical core that is allowed.
  int threads = 0;

  PassSet passes;
  PrecisionSetting precision;

  /// Names from available_algorithms(), in any letter case. A forced one is taken wherever it applies. A
  /// forbidden one is never taken, except that "direct" still runs what no other can. Winograd and FFT do not
  /// apply where exactness decides, as before a comparison or a rounding.
  std::string forced_algorithm;
  std::vector<std::string> forbidden_algorithms;

  /// Chooses algorithms and layouts by timing them whenever a plan is compiled, in place of the cost model.
  /// The timings are kept in `cache_dir`, where later sessions find them with or without this option.
  bool tune = false;

  /// With `tune`, also times the problems that `cache_dir` already knows.
  bool retune = false;

  /// Called on the thread that compiles, before each problem is timed and after the last.
  std::function<void(const TuningProgress&)> tune_progress;

  /// Sizes for named input dimensions, which FreeDimensionOverrideTransformer pins.
  std::map<std::string, int64_t> free_dimensions;

  /// How many classes of sizes, and how many exact shapes, keep their plan in each part of a model. The
  /// least recently used goes first.
  size_t max_cached_plans = 16;

  /// The folder for compiled models and tuned choices, which is made if need be. Empty, nothing is kept.
  std::string cache_dir;

  /// Receives the graph's text after the import and after each pass that changed it.
  std::function<void(const std::string& pass, const std::string& graph)> dump;

  /// Checks the graph's invariants after each pass.
  bool verify_passes = false;

  Replay replay = Replay::Automatic;

  /// The cl_context of the caller's own buffers and queues. A device's number then counts within it.
  void* opencl_context = nullptr;

  /// Where external data lies. By default that is beside the model's file; a model in memory has no default.
  std::string data_folder;

  Limits limits;
  /// Tensors of the model, by name, that follow its own outputs. No pass merges them away.
  std::vector<std::string> extra_outputs;

  /// They overrule the timings in `cache_dir`. On another processor they are passed over, with a warning.
  TunedKernels tuned;

  /// Inputs that take a camera's frames, in the place of the model's own tensors.
  std::vector<FrameInput> frames;

  /// Null takes the pool that the process shares.
  std::shared_ptr<ThreadPool> pool;

  /// Runs in one pool get its threads by this, the highest first, and give way between steps.
  int priority = 0;

  /// Only the shapes that prepare() was given may run, so that no run compiles or finds its memory untouched.
  bool strict = false;

  /// Fails a run whose inputs or outputs hold NaN or an infinity.
  bool check_finite = false;

  /// Whether a compiled file for another processor, build or options is recompiled, or else refused.
  bool recompile = true;

  /// Maps the weights of a compiled file or cache entry instead of reading them, so that processes share the
  /// pages. The file may then be renamed over or deleted while the session lives, but not written in place.
  bool map_weights = false;

  /// Tensors that replace the model's initializers of these names, and have their types and shapes. The load
  /// copies them.
  std::map<std::string, Tensor> initializers;

  /// Takes over what an options file says, and keeps the rest. After an Error nothing has changed.
  GRAPHOPT_API SessionOptions& load(const std::string& path);

  /// Writes what decides how a model is compiled; no path, limit or callback. docs/options.md has the format.
  GRAPHOPT_API void save(const std::string& path) const;
};

/// `cancel` and `deadline` are looked at between tasks and within long ones, or on a GPU before a replay. A
/// run that stops throws ErrorCode::Cancelled; each element of the caller's outputs is then old, new or
/// unfinished.
struct RunOptions {
  /// A flag that any thread may set. It must outlive the run.
  const std::atomic<bool>* cancel = nullptr;

  std::optional<std::chrono::steady_clock::time_point> deadline;

  /// A cudaStream_t or a cl_command_queue. The run starts after the work that is in it. Where the host has no
  /// part in the run, run() returns at once, and later work in the stream waits for the outputs.
  ///
  /// With none, run() returns when the outputs are complete. If it is given a CUDA tensor, it starts after
  /// the work in CUDA's default streams. OpenCL has no default queue.
  void* stream = nullptr;

  /// Makes the outputs that you do not provide on the session's device, and not on the host.
  bool outputs_on_device = false;
};

}  // namespace graphopt
