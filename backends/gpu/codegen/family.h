#pragma once

#include <span>
#include <string>
#include <vector>

#include "gpu/common/launch.h"

namespace graphopt::gpu::codegen {

/// The kernels for one kind of op.
struct Family {
  /// Asked of the main op.
  bool (*covers)(const ir::Op& op);

  /// As generator_refusal(), for a node that has passed the checks that all families share.
  std::string (*refusal)(const ir::Node& node);

  std::vector<Candidate> (*candidates)(const ir::Node& node);

  bool takes_epilogues = false;

  /// Whether its op may end a fusion of elementwise ops, as in Add+LayerNormalization.
  bool takes_prologues = false;
};

extern const Family kViews;
extern const Family kElementwise;
extern const Family kConcat;
extern const Family kInterpolation;
extern const Family kReadFrame;
extern const Family kGather;
extern const Family kGatherElements;
extern const Family kGatherNd;
extern const Family kBlockGather;
extern const Family kDataMovement;
extern const Family kScatter;
extern const Family kTensorScatter;
extern const Family kTrilu;
extern const Family kTopK;
extern const Family kScan;
extern const Family kGridSample;
extern const Family kConvTranspose;
extern const Family kInterleave;
extern const Family kPooling;
extern const Family kLrn;
extern const Family kReduction;
extern const Family kArgReduction;
extern const Family kSoftmax;
extern const Family kLayerNormalization;
extern const Family kConvolution;
extern const Family kMatMul;
extern const Family kAttention;

template <class... Ops>
bool is_one_of(const ir::Op& op) {
  return op.is<Ops...>();
}

/// For a family with one way to run a node.
std::vector<Candidate> sole_candidate(std::string_view name, const ir::Node& node,
                                      LaunchSequence (*make)(const ir::Node& node));

std::string no_refusal(const ir::Node& node);

/// Names the first type among the inputs and outputs that is not accepted.
std::string type_refusal(const ir::Node& node, bool (*accepts)(ElementType type));

/// For an op that computes in float32 alone.
std::string real_refusal(const ir::Node& node);

/// For an op of whose inputs only the first may vary from run to run.
std::string parameter_refusal(const ir::Node& node);

}  // namespace graphopt::gpu::codegen
