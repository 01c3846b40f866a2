#include "base/fail.h"
#include "platform/output_file.h"
#include "runtime/options_file/document.h"
#include "runtime/options_file/text.h"

// Written by hand and not by toml11, for the sake of those who edit it: one pass or kernel on each line.

namespace graphopt::runtime::options_file {
namespace {

std::string toml_string(std::string_view value) {
  std::string quoted = "\"";
  for (const char c : value) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += byte < ' ' || byte == 0x7f ? text("\\u{:04x}", byte) : std::string(1, c);
  }
  return quoted + '"';
}

template <class Range, class Spell>
std::string list_of(const Range& items, Spell spell) {
  return "[\n" + join(items, "", [&](const auto& item) { return text("  {},\n", spell(item)); }) + "]";
}

std::string kernel_line(const KernelChoice& choice) {
  return text("{{algorithm = {}, layout = {}, block_scale = {}, microseconds = {}, problem = {}}}",
              toml_string(choice.algorithm), toml_string(choice.layout), choice.block_scale,
              choice.microseconds, toml_string(choice.problem));
}

std::string frame_table(const FrameInput& frame) {
  const auto& [pixels, height, width, pitch] = frame.format;
  const ImageOptions& image = frame.image;
  std::string table = text("\n[[frames]]\ninput = {}\npixels = {}\nheight = {}\nwidth = {}\npitch = {}\n",
                           toml_string(frame.name), toml_string(to_string(pixels)), height, width, pitch);
  table +=
      text("tensor_height = {}\ntensor_width = {}\nresize = {}\ncrop_fraction = {}\nborder = {}\nbgr = {}\n",
           image.height, image.width, toml_string(to_string(image.resize)), image.crop_fraction,
           int{image.border}, image.bgr);
  if (image.antialias) table += text("antialias = {}\n", *image.antialias);
  return table + text("mean = [{}]\nscale = [{}]\n", join(image.mean, ", "), join(image.scale, ", "));
}

}  // namespace

std::string text_of(const SessionOptions& options) {
  const SessionOptions usual;
  std::string file =
      text("# Options for graphopt: --options FILE, or SessionOptions::load().\nformat = {}\n\n", kFormat);
  const auto add = [&](std::string_view key, const auto& value) { file += text("{} = {}\n", key, value); };
  add("backend", toml_string(options.backend));
  add("precision", toml_string(to_string(options.precision)));
  if (options.threads != usual.threads) add("threads", options.threads);
  if (options.replay != usual.replay) add("replay", toml_string(to_string(options.replay)));
  if (options.max_cached_plans != usual.max_cached_plans) add("max_cached_plans", options.max_cached_plans);
  if (!options.forced_algorithm.empty()) add("forced_algorithm", toml_string(options.forced_algorithm));
  if (!options.forbidden_algorithms.empty())
    add("forbidden_algorithms", list_of(options.forbidden_algorithms, toml_string));
  // By name, the default set takes in the passes of later releases.
  const bool has_usual_passes = options.passes.names() == usual.passes.names();
  add("passes", has_usual_passes ? toml_string("default") : list_of(options.passes.names(), toml_string));

  if (!options.free_dimensions.empty()) file += "\n[free_dimensions]\n";
  for (const auto& [name, size] : options.free_dimensions) add(toml_string(name), size);
  file += join(options.frames, "", frame_table);

  if (options.tuned.choices.empty()) return file;
  file += "\n# These hold for this processor and number of threads alone.\n[tuning]\n";
  add("processor", toml_string(options.tuned.processor));
  add("threads", options.tuned.threads);
  add("kernels", list_of(options.tuned.choices, kernel_line));
  return file;
}

// A dimension's name need not be UTF-8, but TOML must.
std::string checked_text_of(const SessionOptions& options) {
  std::string contents = text_of(options);
  guarded([] { return "the options cannot be written as TOML"; }, [&] { parse_document(contents); });
  return contents;
}

}  // namespace graphopt::runtime::options_file

void graphopt::SessionOptions::save(const std::string& path) const {
  write_output(path, {runtime::options_file::checked_text_of(*this)});
}
