#pragma once

#include <cstdint>

#include "common/graphs.h"

// The first two layers of BERT-base and ViT-B/16, as PyTorch's dynamo exporter writes them at opset 20
// (models/graphs), at other sizes and with seeded weights.

namespace graphopt::test {

struct TransformerSizes {
  int64_t batch;
  int64_t heads;
  int64_t head_size;
};

ir::Graph load_bert(const TransformerSizes& sizes, int64_t tokens);

/// With the batch and the length free, as it was exported.
ir::Graph load_free_bert(const TransformerSizes& sizes);

/// Every sentence but the first is padded at its end.
NamedTensors bert_inputs(const ir::Graph& bert);

/// Its images have nine patches.
ir::Graph load_vit(const TransformerSizes& sizes);

}  // namespace graphopt::test
