#include "ops/ml/lookup.h"

#include <algorithm>

#include "ops/registry.h"

namespace graphopt::ops {

void Lookup::infer(Inference& inference) const {
  const ElementType type = inference.element(0);
  if (type != ElementType::Int64 && type != ElementType::Float64 && type != ElementType::String)
    inference.reject("its keys cannot be {}", type);
  inference.require_rank(1, 1);
  inference.set_dims(inference.dims(0));
}

void Lookup::compute(Inputs inputs, Outputs outputs) const {
  with_key_type(inputs[0].type(), [&]<class Key>(const Key&) {
    const std::span keys(inputs[1].data<Key>(), inputs[1].size());
    const Key* given = inputs[0].data<Key>();
    auto* positions = outputs[0].data<int64_t>();
    for (size_t i = 0; i < inputs[0].size(); ++i) {
      if (i > 0 && given[i] == given[i - 1]) {  // As padding does.
        positions[i] = positions[i - 1];
        continue;
      }
      const auto found =
          std::ranges::lower_bound(keys, given[i], [](const Key& a, const Key& b) { return key_less(a, b); });
      positions[i] = (found == keys.end() || key_less(given[i], *found) ? keys.end() : found) - keys.begin();
    }
  });
}

void add_lookup_ops(Registry& registry) { registry.add<Lookup>(); }

}  // namespace graphopt::ops
