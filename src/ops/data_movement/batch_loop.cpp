#include "ops/data_movement/batch_loop.h"

#include "ops/registry.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

/// The result is the first input with another number of images.
void set_image_count(Inference& inference, const Dim& images) {
  if (inference.rank(0) == 0 || bit_width(inference.element(0)) < 8)
    inference.reject("it needs a batch whose images are whole bytes");
  Dims dims = inference.dims(0);
  dims[0] = images;
  inference.set_dims(std::move(dims));
}

[[noreturn]] void refuse_outside_plan() { fail(ErrorCode::Unsupported, "it runs only in a plan's loop"); }

}  // namespace

void TakeImages::infer(Inference& inference) const {
  if (count < 1) inference.reject("it takes at least one image, not {}", count);
  set_image_count(inference, count);
  if (!inference.dims(0)[0].exact_divide(count))
    inference.reject("{} images do not divide into parts of {}", inference.dims(0)[0], count);
}

void TakeImages::compute(Inputs /*inputs*/, Outputs /*outputs*/) const { refuse_outside_plan(); }

void PutImages::infer(Inference& inference) const {
  if (inference.rank(1) == 0) inference.reject("input 1 must be a batch");
  set_image_count(inference, inference.dims(1)[0]);
}

void PutImages::compute(Inputs /*inputs*/, Outputs /*outputs*/) const { refuse_outside_plan(); }

void add_batch_loop_ops(Registry& registry) { registry.add<TakeImages, PutImages>(); }

}  // namespace graphopt::ops
