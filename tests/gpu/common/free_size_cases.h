#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "common/forwarding_driver.h"
#include "common/graphs.h"

// Small models whose inputs have a free length, and a driver that counts what they compile.

namespace graphopt::test {

struct FreeSizeModel {
  ir::Graph graph;
  std::function<NamedTensors(const ir::Graph& graph, int64_t length)> make_inputs;

  NamedTensors inputs(int64_t length) const { return make_inputs(graph, length); }
  InputShapes shapes(int64_t length) const;
};

/// Two layers, for two sentences of which one is padded.
FreeSizeModel free_bert();

/// A detector in miniature, whose images have a free height and width.
FreeSizeModel free_cnn();

/// One token attends to a past of a free length, and extends it.
FreeSizeModel free_decoder_step();

/// One op of each family that those lack.
FreeSizeModel free_sequence_ops();

class CountingDriver : public ForwardingDriver {
 public:
  CountingDriver(const gpu::Driver& real, size_t& compilations, const SessionOptions& options = {})
      : ForwardingDriver(real, options), compilations_(compilations) {}

  std::unique_ptr<gpu::Module> compile(const std::string& source) const override {
    ++compilations_;
    return build(source);
  }

 private:
  virtual std::unique_ptr<gpu::Module> build(const std::string& source) const {
    return ForwardingDriver::compile(source);
  }

  size_t& compilations_;
};

}  // namespace graphopt::test
