#pragma once

#include <string_view>

#include "ir/dynamic_op.h"
#include "ir/inference.h"
#include "ir/op.h"

namespace graphopt::ops {

using ir::Dim;
using ir::Dims;
using ir::ExactnessRule;
using ir::Fields;
using ir::Inference;
using ir::Inputs;
using ir::Ints;
using ir::kComputable;
using ir::kCondition;
using ir::kData;
using ir::kIndices;
using ir::kIntegers;
using ir::kNumbers;
using ir::kParameter;
using ir::kReals;
using ir::kSizes;
using ir::kStrings;
using ir::Outputs;
using ir::Signature;
using ir::Traits;

ir::Attributes attributes_differing(const Fields& fields, const Fields& defaults);

/// Refuses an attribute that has no field: ignoring it could change the result.
void assign_attributes(const Fields& fields, const ir::Attributes& attributes);

/// The base of every op. `Self` states, in one place:
///   - kName and describe(), its operands and traits;
///   - its attributes as members, which fields() ties to their names;
///   - infer(), its shape rule, and compute(), its reference kernel.
/// Each op has the meaning of ONNX's latest opset; the importer translates older ones.
template <class Self, class Base = ir::Op>
class Definition : public Base {
 public:
  static ir::OpPtr make(const ir::Attributes& attributes) {
    Self op;
    assign_attributes(op.fields(), attributes);
    return ir::share(std::move(op));
  }

  /// Whether it is in the ONNX standard.
  static constexpr bool kIsStandard = true;

  static Fields fields() { return {}; }

  std::string_view name() const final { return Self::kName; }

  const Signature& signature() const final {
    static const Signature signature = Self::describe();
    return signature;
  }

  ir::Attributes attributes() const final {
    Self copy = self();
    Self defaults;
    return attributes_differing(copy.fields(), defaults.fields());
  }

 protected:
  const Self& self() const { return static_cast<const Self&>(*this); }
};

}  // namespace graphopt::ops
