#pragma once

#include <graphopt/tuning.h>

#include <any>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>
#include "ir/graph.h"
#include "target/kernel.h"

namespace graphopt::target {

/// How a node would run inside a region of some layout.
struct LayoutOffer {
  /// The layout wanted for each input and given to each output: the region's, or plain.
  std::vector<ir::Layout> inputs;
  std::vector<ir::Layout> outputs;

  /// The estimated time, in microseconds. Only differences between offers matter.
  double cost = 0;
  /// The backend's own record of the kernel behind the offer. A pass that accepts it copies it to the node.
  std::any selection;
};

/// How much of a quantized model a backend can compute in 8-bit integers.
enum class IntegerSupport : uint8_t {
  None,
  Convolutions,  ///< Of signed bytes with no zero points.
  All,
};

enum class Arithmetic : uint8_t { Float32, Integer };

class Backend;
class DeviceApi;
class Executable;
class KernelCache;
class Placement;
class TimingStore;
struct Plan;

/// Makes the graph that a backend's offers lead to, ready to be lowered.
using Specializer = absl::FunctionRef<ir::Graph(const Backend&)>;

/// A way to run graphs. Every node that it is asked about has static types, unless it takes free sizes.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Whether one of its plans can serve a class of sizes. It may still refuse a node that has free sizes,
  /// with an Unsupported error; each set of shapes in that class then gets a plan of its own.
  virtual bool takes_free_sizes() const { return false; }

  /// The host's threads for its kernels' tasks.
  virtual int threads() const { return 1; }

  /// Whether it runs a fused or composite node as one step, in the layout that it has. If not, the node is
  /// taken apart.
  virtual bool supports_fused(const ir::Node& node) const = 0;

  /// Nothing if the node cannot join such a region. Every node can run plain, with an offer or without.
  virtual std::optional<LayoutOffer> offer(const ir::Node& node, ir::Layout region) const = 0;

  /// The cost of converting a value between plain and `layout`.
  virtual double reorder_cost(const ir::Type& type, ir::Layout layout) const = 0;

  virtual KernelPtr lower(const ir::Node& node) const = 0;

  /// Makes a plan of this backend's kernels ready to run. By default they are called on the host, in order.
  virtual std::unique_ptr<Executable> compile(Plan plan) const;

  /// Its memory and streams. By default they are the host's.
  virtual const DeviceApi& device_api() const;

  /// The processor or the GPU, in words.
  virtual std::string machine() const;

  /// What the user should know about how it runs any model.
  virtual std::vector<std::string> warnings() const { return {}; }

  /// Null if everything runs on the host.
  virtual const Placement* placement() const { return nullptr; }

  virtual IntegerSupport integer_support() const { return IntegerSupport::All; }

  /// Called before a plan is compiled. Where the options ask for it, times the candidates for the graph's
  /// nodes, and from then on offers and lowers by those timings.
  virtual TuningReport tune(Specializer /*specialize*/) const { return {}; }

  /// Measures the most multiply-adds that its threads can do in a microsecond. 0 if it cannot.
  virtual double measure_peak(Arithmetic /*arithmetic*/) const { return 0; }

  /// Null if it has no kernels to choose among.
  virtual const TimingStore* timings() const { return nullptr; }

  /// Null if it compiles no code at run time.
  virtual KernelCache* kernel_cache() const { return nullptr; }
};

}  // namespace graphopt::target
