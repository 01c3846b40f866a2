#pragma once

#include <graphopt/options.h>
#include <graphopt/report.h>

#include <span>
#include <string>

#include <absl/functional/function_ref.h>
#include "target/device_api.h"
#include "target/plan.h"

namespace graphopt::target {

class Binding;

/// Gives an output its memory once its type is known, or an empty handle to leave that to the run.
using OutputPlacer = absl::FunctionRef<Tensor(size_t output, const ir::Type& type)>;

/// The arguments of one run of an executable.
struct Invocation {
  /// In the graph's order, with the plan's types, and with sizes of its class.
  std::span<const Tensor* const> inputs;

  /// One for each graph output. An empty handle receives a new tensor; another is checked and written.
  std::span<Tensor> outputs;

  /// From the DeviceApi of the backend that compiled the executable.
  StreamContext& stream;
  const RunOptions& options;

  /// If not empty, receives each step's milliseconds.
  std::span<double> step_times;

  /// If given, it is shown the sizes and the bound kernels after the last step.
  const absl::FunctionRef<void(const Binding&)>* observer = nullptr;

  const OutputPlacer* placer = nullptr;
};

/// A plan that a backend has made ready to run. Thread-safe. The backend outlives it.
class Executable {
 public:
  explicit Executable(Plan plan) : plan_(std::move(plan)) {}
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  const Plan& plan() const { return plan_; }

  /// Returns false, having done nothing, if the plan cannot serve the inputs' sizes. A plan for fixed sizes
  /// always can.
  virtual bool run(const Invocation& call) const = 0;

  /// Does the set-up that the first run in this context would otherwise do on the device.
  virtual void prepare(StreamContext& /*stream*/) const {}

  /// Frees what it keeps for concurrent runs, except for the latest.
  virtual void release_spares() const {}

  /// Adds its launches, copies and device memory to the counts.
  virtual void add_to(DeviceReport& /*report*/) const {}

  /// As Session::draw_launches().
  virtual std::string draw_launches() const { return {}; }

 private:
  Plan plan_;
};

}  // namespace graphopt::target
