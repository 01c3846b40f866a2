#pragma once

#include <graphopt/export.h>
#include <graphopt/tensor.h>

#include <cstdint>
#include <memory>
#include <string>

namespace graphopt {

/// An output that is the next run's input.
struct StateLink {
  std::string output;
  std::string input;
};

/// What a model carries from run to run, such as a key-value cache or an RNN's hidden state.
/// Session::make_state() makes one. One thread may use it at a time, and it keeps its session's model alive.
///
/// A tensor *grows* if the model appends to it. It starts with no positions, and any other with zeros.
class GRAPHOPT_API State {
 public:
  State(State&& other) noexcept;
  State& operator=(State&& other) noexcept;
  ~State();

  /// The positions in the longest tensor that grows.
  int64_t length() const;

  void reset();

  /// Cuts the tensors that grow back to so many positions. Refuses a state that has any other, as that cannot
  /// go back.
  void truncate(int64_t length);

  /// A copy that goes its own way.
  State fork() const;

  /// Both copy, and name a tensor by its input. Before its first run, get() gives an empty handle.
  Tensor get(const std::string& input) const;
  void set(const std::string& input, const Tensor& tensor);

 private:
  friend class Session;
  struct Impl;
  explicit State(std::unique_ptr<Impl> impl);
  Impl& impl() const;

  std::unique_ptr<Impl> impl_;
};

}  // namespace graphopt
