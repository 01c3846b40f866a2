#include "ops/matmul/einsum.h"

#include <algorithm>
#include <map>

#include "ops/common/axes.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/registry.h"
#include "tensor/sizes.h"

namespace graphopt::ops {
namespace {

constexpr std::string_view kEllipsis = "...";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Counted from the last axis, as broadcasting does.
std::string unnamed_axes(size_t count) {
  std::string labels;
  while (count > 0) labels += static_cast<char>(count--);
  return labels;
}

}  // namespace

Einsum::Labels Einsum::labels(const std::vector<size_t>& ranks) const {
  const auto require = [&](bool holds) {
    if (!holds)
      fail(ErrorCode::InvalidModel, "the equation {} does not fit inputs of the ranks {}", quote(equation),
           join(ranks, ", "));
  };
  // Takes the ellipsis out of a term, and returns where it was.
  const auto take_ellipsis = [&](std::string& term) {
    const size_t place = term.find(kEllipsis);
    if (place != std::string::npos) term.erase(place, kEllipsis.size());
    require(std::ranges::all_of(term, is_letter));
    return place;
  };
  std::string source = equation;
  std::erase(source, ' ');
  const size_t arrow = source.find("->");

  Labels all{{""}};
  for (const char c : source.substr(0, arrow))
    c == ',' ? void(all.inputs.emplace_back()) : all.inputs.back().push_back(c);
  require(all.inputs.size() == ranks.size());
  size_t unnamed = 0;
  std::map<char, int> counts;
  for (size_t i = 0; i < ranks.size(); ++i) {
    std::string& term = all.inputs[i];
    const size_t place = take_ellipsis(term);
    require(place == std::string::npos ? term.size() == ranks[i] : term.size() <= ranks[i]);
    for (const char label : term) ++counts[label];
    unnamed = std::max(unnamed, ranks[i] - term.size());
    if (place != std::string::npos) term.insert(place, unnamed_axes(ranks[i] - term.size()));
  }

  if (arrow == std::string::npos) {
    all.result = unnamed_axes(unnamed);
    for (const auto& [label, count] : counts) all.result.append(count == 1 ? 1 : 0, label);
    return all;
  }
  all.result = source.substr(arrow + 2);
  const size_t place = take_ellipsis(all.result);
  for (const char label : all.result) require(counts.erase(label) == 1);
  if (place != std::string::npos) all.result.insert(place, unnamed_axes(unnamed));
  return all;
}

void Einsum::infer(Inference& inference) const {
  std::vector<size_t> ranks;
  for (const ir::Fact* input : inference.inputs()) ranks.push_back(input->type.rank());
  const Labels all = labels(ranks);
  std::map<char, Dim> sizes;
  for (size_t i = 0; i < ranks.size(); ++i) {
    for (size_t axis = 0; axis < ranks[i]; ++axis) {
      Dim& size = sizes.try_emplace(all.inputs[i][axis], 1).first->second;
      size = broadcast({size}, {inference.dims(i)[axis]})[0];
    }
  }
  Dims dims;
  for (const char label : all.result) dims.push_back(sizes.at(label));
  inference.set_dims(std::move(dims));
}

void Einsum::compute(Inputs inputs, Outputs outputs) const {
  std::vector<size_t> ranks(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) ranks[i] = inputs[i].shape().size();
  const Labels all = labels(ranks);

  // One loop for each label, those of the result outermost.
  std::string order = all.result;
  for (const char label : join(all.inputs, ""))
    order.append(order.find(label) == std::string::npos ? 1 : 0, label);
  Shape extents(order.size(), 1);
  std::vector<Ints> strides(inputs.size(), Ints(order.size()));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Ints own = broadcast_strides(inputs[i].shape(), ranks[i]);
    for (size_t axis = 0; axis < ranks[i]; ++axis) {
      const size_t loop = order.find(all.inputs[i][axis]);
      strides[i][loop] += own[axis];
      if (inputs[i].shape()[axis] != 1) extents[loop] = inputs[i].shape()[axis];
    }
  }
  const size_t terms = element_count(extents) / outputs[0].size();

  with_wide_type(inputs[0].type(), [&]<class Wide>(Wide) {
    std::vector<std::vector<Wide>> factors(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) factors[i] = read_elements<Wide>(inputs[i]);
    std::vector<Wide> sums(outputs[0].size());
    size_t done = 0;
    for_each_index(extents, [&](const Ints& index) {
      Wide term = 1;
      for (size_t i = 0; i < factors.size(); ++i)
        term = Mul::apply(term, factors[i][offset_of(index, strides[i])]);
      Wide& sum = sums[done++ / terms];
      sum = Add::apply(sum, term);
    });
    write_elements(outputs[0], sums);
  });
}

void add_einsum_ops(Registry& registry) { registry.add<Einsum>(); }

}  // namespace graphopt::ops
