#include <graphopt/c_api.h>

#include <cstring>
#include <memory>

#include "c/errors.h"
#include "c/options.h"
#include "c/tensors.h"

using namespace graphopt;
using namespace graphopt::c;

struct graphopt_session {
  explicit graphopt_session(Session loaded) : session(std::move(loaded)) {
    for (const TensorInfo& info : session.inputs()) inputs.push_back(describe(info));
    for (const TensorInfo& info : session.overridable_inputs()) overridable_inputs.push_back(describe(info));
    for (const TensorInfo& info : session.outputs()) outputs.push_back(describe(info));
  }

  Session session;
  std::vector<graphopt_tensor> inputs;
  std::vector<graphopt_tensor> overridable_inputs;
  std::vector<graphopt_tensor> outputs;
};

struct graphopt_result {
  graphopt_result(const std::vector<TensorInfo>& declared, std::vector<Tensor> results) {
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i]) owned.emplace_back(declared[i].name, std::move(results[i]));
    }
    for (auto& [name, tensor] : owned) outputs.push_back(lend(name, tensor));
  }

  NamedTensors owned;
  std::vector<graphopt_tensor> outputs;
};

struct graphopt_state {
  State state;
};

namespace {

SessionOptions or_default(const graphopt_options* options) {
  return options != nullptr ? options->session : SessionOptions();
}

RunOptions run_options(const graphopt_run_options* given) {
  if (given == nullptr) return {};
  RunOptions options{.stream = given->stream, .outputs_on_device = given->outputs_on_device};
  if (given->timeout_ms > 0)
    options.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(given->timeout_ms);
  return options;
}

/// For a view whose pointer is in fact the device's.
Tensor on_device_of(const Session& session, const Tensor& view) {
  return Tensor::view(session.device(), view.type(), const_cast<void*>(view.raw_data()), view.shape());
}

NamedTensors placed_inputs(const Session& session, Tensors given, const graphopt_run_options* options) {
  NamedTensors inputs = borrow_inputs(given, session.inputs());
  if (options == nullptr || options->inputs_on_device == nullptr) return inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (options->inputs_on_device[i]) inputs[i].second = on_device_of(session, inputs[i].second);
  }
  return inputs;
}

template <class Owner>
const graphopt_tensor* listed(const Owner* owner, std::vector<graphopt_tensor> Owner::* list, size_t* count) {
  if (count != nullptr) *count = owner != nullptr ? (owner->*list).size() : 0;
  return owner != nullptr ? (owner->*list).data() : nullptr;
}

}  // namespace

graphopt_error* graphopt_session_open(const char* path, const graphopt_options* options,
                                      graphopt_session** session) {
  return hand_out(session, "session",
                  [&] { return new graphopt_session(Session(required(path, "path"), or_default(options))); });
}

graphopt_error* graphopt_session_from_memory(const void* bytes, size_t size, const graphopt_options* options,
                                             graphopt_session** session) {
  return hand_out(session, "session", [&] {
    return new graphopt_session(Session::from_memory(bytes, size, or_default(options)));
  });
}

void graphopt_session_free(graphopt_session* session) { delete session; }

const graphopt_tensor* graphopt_session_inputs(const graphopt_session* session, size_t* count) {
  return listed(session, &graphopt_session::inputs, count);
}

const graphopt_tensor* graphopt_session_outputs(const graphopt_session* session, size_t* count) {
  return listed(session, &graphopt_session::outputs, count);
}

const graphopt_tensor* graphopt_session_overridable_inputs(const graphopt_session* session, size_t* count) {
  return listed(session, &graphopt_session::overridable_inputs, count);
}

graphopt_error* graphopt_session_prepare(const graphopt_session* session, const graphopt_tensor* inputs,
                                         size_t input_count) {
  return attempt([&] {
    const Session& model = required(session, "session")->session;
    model.prepare(shapes_of(list_of(inputs, input_count), model.inputs()));
  });
}

graphopt_error* graphopt_session_run(const graphopt_session* session, const graphopt_tensor* inputs,
                                     size_t input_count, uint32_t timeout_ms, graphopt_result** result) {
  const graphopt_run_options options{.timeout_ms = timeout_ms};
  return graphopt_session_run_with(session, inputs, input_count, &options, result);
}

graphopt_error* graphopt_session_run_with(const graphopt_session* session, const graphopt_tensor* inputs,
                                          size_t input_count, const graphopt_run_options* options,
                                          graphopt_result** result) {
  return hand_out(result, "result", [&] {
    const Session& model = required(session, "session")->session;
    const NamedTensors given = placed_inputs(model, list_of(inputs, input_count), options);
    return new graphopt_result(model.outputs(), model.run(given, run_options(options)));
  });
}

graphopt_error* graphopt_session_run_into(const graphopt_session* session, const graphopt_tensor* inputs,
                                          size_t input_count, const graphopt_tensor* outputs,
                                          size_t output_count, uint32_t timeout_ms) {
  const graphopt_run_options options{.timeout_ms = timeout_ms};
  return graphopt_session_run_into_with(session, inputs, input_count, outputs, output_count, &options);
}

graphopt_error* graphopt_session_run_into_with(const graphopt_session* session, const graphopt_tensor* inputs,
                                               size_t input_count, const graphopt_tensor* outputs,
                                               size_t output_count, const graphopt_run_options* options) {
  return attempt([&] {
    const Session& model = required(session, "session")->session;
    std::vector<Tensor> places = borrow_outputs(list_of(outputs, output_count), model.outputs());
    if (options != nullptr && options->outputs_on_device) {
      for (Tensor& place : places) place = on_device_of(model, place);
    }
    model.run(placed_inputs(model, list_of(inputs, input_count), options), places, run_options(options));
  });
}

graphopt_error* graphopt_session_make_state(const graphopt_session* session, const graphopt_state_link* links,
                                            size_t link_count, graphopt_state** state) {
  return hand_out(state, "state", [&] {
    std::vector<StateLink> named;
    for (size_t i = 0; i < link_count; ++i) {
      const graphopt_state_link& link = required(links, "links")[i];
      named.push_back({required(link.output, "a link's output"), required(link.input, "a link's input")});
    }
    return new graphopt_state{required(session, "session")->session.make_state(named)};
  });
}

graphopt_error* graphopt_session_run_state(const graphopt_session* session, const graphopt_tensor* inputs,
                                           size_t input_count, graphopt_state* state,
                                           const graphopt_run_options* options, graphopt_result** result) {
  return hand_out(result, "result", [&] {
    const Session& model = required(session, "session")->session;
    const NamedTensors given = placed_inputs(model, list_of(inputs, input_count), options);
    return new graphopt_result(model.outputs(),
                               model.run(given, required(state, "state")->state, run_options(options)));
  });
}

graphopt_error* graphopt_state_length(const graphopt_state* state, int64_t* length) {
  return attempt([&] { *required(length, "length") = required(state, "state")->state.length(); });
}

graphopt_error* graphopt_state_reset(graphopt_state* state) {
  return attempt([&] { required(state, "state")->state.reset(); });
}

graphopt_error* graphopt_state_truncate(graphopt_state* state, int64_t length) {
  return attempt([&] { required(state, "state")->state.truncate(length); });
}

graphopt_error* graphopt_state_fork(const graphopt_state* state, graphopt_state** copy) {
  return hand_out(copy, "copy", [&] { return new graphopt_state{required(state, "state")->state.fork()}; });
}

void graphopt_state_free(graphopt_state* state) { delete state; }

graphopt_error* graphopt_session_to_host(const graphopt_session* session, const graphopt_tensor* tensor,
                                         void* bytes, size_t size) {
  return attempt([&] {
    const Session& model = required(session, "session")->session;
    const Tensor source = on_device_of(model, borrow_alone(*required(tensor, "tensor")));
    if (size < source.byte_size()) {
      throw Error(ErrorCode::InvalidArgument, "the tensor takes " + std::to_string(source.byte_size()) +
                                                  " bytes, but size is " + std::to_string(size));
    }
    if (source.size() > 0)
      std::memcpy(required(bytes, "bytes"), model.to_host(source).raw_data(), source.byte_size());
  });
}

const graphopt_tensor* graphopt_result_outputs(const graphopt_result* result, size_t* count) {
  return listed(result, &graphopt_result::outputs, count);
}

void graphopt_result_free(graphopt_result* result) { delete result; }
