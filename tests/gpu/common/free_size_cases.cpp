#include "free_size_cases.h"

#include "common/transformers.h"

namespace graphopt::test {
namespace {

NamedTensors inputs_of_length(const ir::Graph& graph, int64_t length) {
  return random_inputs(graph, {{"L", length}, {"M", length}});
}

}  // namespace

InputShapes FreeSizeModel::shapes(int64_t length) const {
  InputShapes all;
  for (const auto& [name, tensor] : inputs(length)) all.insert(all.end(), {name, tensor.shape()});
  return all;
}

FreeSizeModel free_bert() {
  static constexpr TransformerSizes kSizes{.batch = 2, .heads = 2, .head_size = 8};
  return {load_free_bert(kSizes),
          [](const ir::Graph& /*graph*/, int64_t length) { return bert_inputs(load_bert(kSizes, length)); }};
}

FreeSizeModel free_cnn() {
  return {parse_graph(R"(
    input %x: float32[1,3,L,M]
    %stem = Conv(%x, float32[16,3,3,3]{...}, float32[16]{...}) {strides=[2,2], auto_pad="SAME_UPPER"} -> Relu(_)
    %left, %right = Split(%stem, int64[2]{8,8}) {axis=1}
    %deep = Conv(%right, float32[8,1,3,3]{...}) {group=8, pads=[1,1,1,1]} -> Add(_, %right)
    %both = Concat(%left, %deep) {axis=1}
    %pooled = MaxPool(%both) {kernel_shape=[2,2], strides=[2,2], ceil_mode=1}
    %mean = GlobalAveragePool(%pooled)
    %gated = Mul(%pooled, %mean)
    %up = Resize(%gated, none, float32[4]{1,1,2,2}) {coordinate_transformation_mode="asymmetric", nearest_mode="floor"}
    %flat = Reshape(%up, int64[3]{1,16,-1})
    %y = Transpose(%flat) {perm=[0,2,1]}
    output %y)"),
          inputs_of_length};
}

FreeSizeModel free_decoder_step() {
  return {parse_graph(R"(
    input %x: float32[1,1,16]
    input %past_keys: float32[1,2,L,8]
    input %past_values: float32[1,2,L,8]
    %length = Shape(%past_keys) {start=2, end=3}
    %place = Gather(float32[300,16]{...}, %length)
    %placed = Add(%x, %place)
    %qkv = MatMul(%placed, float32[16,48]{...})
    %heads = Reshape(%qkv, int64[4]{1,6,1,8})
    %query, %key, %value = Split(%heads, int64[3]{2,2,2}) {axis=1}
    %keys = Concat(%past_keys, %key) {axis=2}
    %values = Concat(%past_values, %value) {axis=2}
    %columns = Transpose(%keys) {perm=[0,1,3,2]}
    %attended = Attention(%query, %columns, %values) {scale=0.25}
    %count = Cast(%length) {to=1}
    %y = Div(%attended, %count)
    output %y
    output %keys
    output %values)"),
          inputs_of_length};
}

FreeSizeModel free_sequence_ops() {
  return {parse_graph(R"(
    input %x: float32[2,8,L]
    %soft = Softmax(%x)
    %sums = CumSum(%x, int64[]{2})
    %top, %places = TopK(%x, int64[1]{2})
    %best = ArgMax(%x) {axis=2}
    %lower = Trilu(%x) {upper=0}
    %padded = Pad(%x, int64[6]{0,0,1,0,0,2})
    %tail = Slice(%x, int64[1]{-2}, int64[1]{9999}, int64[1]{2})
    %twice = Tile(%x, int64[3]{1,1,2})
    %wide = ConvTranspose(%x, float32[8,2,3]{...}) {strides=[2]}
    %put = ScatterElements(%x, %places, %top) {axis=2, reduction="add"}
    output %soft  output %sums  output %best  output %lower  output %padded  output %tail  output %twice
    output %wide  output %put)"),
          inputs_of_length};
}

}  // namespace graphopt::test
