#pragma once

#include <graphopt/options.h>
#include <graphopt/output_files.h>
#include <graphopt/session.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace graphopt::cli {

/// The options that every command with a model shares.
struct ModelOptions {
  SessionOptions session;
  InputShapes shapes;  ///< The empty name stands for a model's only input.
  std::string dump_dir;
  std::string options_file;
  /// What the command reads and writes. Each output is added before it is written.
  std::shared_ptr<JobFiles> files = std::make_shared<JobFiles>();
};

/// A session, and what --shape adds to the knowledge of its inputs.
class Model {
 public:
  Model(const std::string& path, const ModelOptions& options, bool warns = true);

  /// One that is only asked about its inputs, and that no pass or kernel can keep from loading.
  static Model unoptimized(const std::string& path, const ModelOptions& options);

  const Session& session() const { return session_; }

  /// The session's inputs, with the sizes that --shape gave filled in.
  const std::vector<TensorInfo>& inputs() const { return inputs_; }

  /// The shapes of the inputs that have no free dimension left.
  InputShapes known_shapes() const;

  /// Refuses a tensor that contradicts --shape. The session checks the rest.
  void check_requested_shape(const std::string& name, const Tensor& tensor) const;

 private:
  void apply_shape(const std::string& name, const Shape& shape);

  Session session_;
  std::vector<TensorInfo> inputs_;
};

/// With --dump-dir carried out.
SessionOptions session_options(const ModelOptions& options);

bool has_fixed_shape(const TensorInfo& input);

/// "--shape x=Nx3", with N for each free size.
std::string shape_flag(const TensorInfo& input);

/// Throws an Error that says how to give the sizes that `input` lacks.
[[noreturn]] void fail_for_free_dimensions(const TensorInfo& input);

/// `"a", "b"`.
std::string list_names(std::span<const TensorInfo> inputs);

}  // namespace graphopt::cli
