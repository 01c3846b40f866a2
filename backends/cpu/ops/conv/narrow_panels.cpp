#include "cpu/ops/conv/narrow_panels.h"

#include <algorithm>
#include <array>

#include "base/format.h"
#include "cpu/microkernels/f32/matrix_copy.h"
#include "cpu/ops/conv/prepacked_weights.h"
#include "platform/weight_memory.h"
#include "tensor/elements.h"

namespace graphopt::cpu {
namespace {

using narrow::Format;

constexpr std::array<std::string_view, 5> kFormatNames{"float16", "bfloat16", "int2", "int4", "int8"};

std::string narrow_key(const Convolution& gemm, std::string_view form, size_t panels) {
  return gemm.key_for(text("{} panels of {}", panels, form));
}

/// It looks at the weights only if no earlier plan has decided.
std::optional<Format> exact_half_format(const Convolution& gemm, size_t panels) {
  constexpr size_t kFewestWeights = size_t{1} << 16;  // Fewer stay in the cache as they are.
  const ir::Constant& weights = *gemm.weights;
  if (gemm.window || gemm.input.channels * gemm.output.channels < kFewestWeights) return std::nullopt;
  const auto known = weights.prepacked_weights();
  if (known.contains(PrepackedPanels::key_for(gemm, panels))) return std::nullopt;
  const std::array formats{Format::BFloat16, Format::Float16};
  for (const Format format : formats) {
    if (known.contains(narrow_key(gemm, kFormatNames[static_cast<size_t>(format)], panels))) return format;
  }
  const Tensor plain = weights.tensor();
  for (const Format format : formats) {
    if (narrow::holds(format, plain.data<float>(), plain.size())) return format;
  }
  return std::nullopt;
}

/// Moves a matrix of 32-bit elements with `depth` of them for each column between its plain form and panels.
class PanelCopier {
 public:
  PanelCopier(const Convolution& gemm, const std::vector<Panel>& panels, size_t depth, WeightSteps steps)
      : panels_(panels),
        lanes_(processor().lanes),
        columns_(gemm.output.channels),
        depth_(depth),
        steps_(steps) {}

  size_t count() const { return panels_.size(); }
  size_t size_of(size_t panel) const { return depth_ * width_of(panel); }

  void pack(const float* plain, size_t panel, float* to) const {
    if (columns_of(panel) < width_of(panel)) std::fill_n(to, size_of(panel), 0.0F);
    copy_matrix(in_plain(plain, panel), {to, static_cast<int64_t>(width_of(panel)), 1}, depth_,
                columns_of(panel));
  }

  void unpack(const float* from, size_t panel, float* plain) const {
    copy_matrix({from, static_cast<int64_t>(width_of(panel)), 1}, in_plain(plain, panel), depth_,
                columns_of(panel));
  }

 private:
  size_t width_of(size_t panel) const { return panels_[panel].vectors * lanes_; }
  size_t columns_of(size_t panel) const {
    return std::min(width_of(panel), columns_ - panels_[panel].first_filter);
  }

  template <class Element>
  Strided<Element> in_plain(Element* plain, size_t panel) const {
    return {plain + panels_[panel].first_filter * steps_.filter, static_cast<int64_t>(steps_.channel),
            static_cast<int64_t>(steps_.filter)};
  }

  std::vector<Panel> panels_;
  size_t lanes_;
  size_t columns_;
  size_t depth_;
  WeightSteps steps_;
};

/// For a tensor with a row of whole words for each column.
ir::PrepackedWeight packed_words(const Convolution& gemm, const std::vector<Panel>& panels,
                                 const std::vector<size_t>& first_columns, const Tensor& plain,
                                 Workers workers) {
  const size_t words = plain.byte_size() / sizeof(float) / gemm.output.channels;
  const PanelCopier copier(gemm, panels, words, {words, 1});
  const size_t size = first_columns.back() * words * sizeof(float);
  const std::shared_ptr<std::byte> bytes = allocate_weight_bytes(size);
  const auto start_of = [=](size_t panel) {
    return reinterpret_cast<float*>(bytes.get()) + first_columns[panel] * words;
  };
  workers.split(panels.size(), 1, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i)
      copier.pack(static_cast<const float*>(plain.raw_data()), i, start_of(i));
  });
  return {bytes, size, [=, type = plain.type(), shape = plain.shape()] {
            Tensor tensor = Tensor::uninitialized(type, shape);
            for (size_t i = 0; i < copier.count(); ++i)
              copier.unpack(start_of(i), i, static_cast<float*>(tensor.mutable_raw_data()));
            return tensor;
          }};
}

Tensor real_zero_points(const Tensor& zeros, const ops::BlockFormat& format) {
  const int64_t rows = zeros.shape()[0];
  Tensor real = Tensor::uninitialized(ElementType::Float32, {rows, format.blocks()});
  const auto* bytes = zeros.data<uint8_t>();
  auto* to = real.data<float>();
  for (int64_t row = 0; row < rows; ++row, bytes += zeros.shape()[1]) {
    for (int64_t bit = 0; bit < format.blocks() * format.bits; bit += format.bits)
      *to++ = static_cast<float>(bytes[bit / 8] >> bit % 8 & ((1 << format.bits) - 1));
  }
  return real;
}

}  // namespace

NarrowPanels::NarrowPanels(const Convolution& gemm, const std::vector<Panel>& panels, Format format)
    : format_(format),
      lanes_(processor().lanes),
      bits_(gemm.blocks ? gemm.blocks->format.bits : 16),
      column_bytes_(gemm.blocks ? gemm.blocks->format.row_bytes() : gemm.input.channels * sizeof(uint16_t)) {
  for (const Panel& panel : panels) first_columns_.push_back(first_columns_.back() + panel.vectors * lanes_);
}

std::optional<NarrowPanels> NarrowPanels::of(const Convolution& gemm, const std::vector<Panel>& panels,
                                             Workers workers) {
  if (gemm.blocks) {
    const int64_t bits = gemm.blocks->format.bits;
    NarrowPanels codes(gemm, panels, bits == 2 ? Format::Bits2 : bits == 4 ? Format::Bits4 : Format::Bits8);
    codes.pack_codes(gemm, panels, workers);
    return codes;
  }
  const std::optional<Format> format = exact_half_format(gemm, panels.size());
  if (!format) return std::nullopt;
  NarrowPanels halves(gemm, panels, *format);
  halves.pack_halves(gemm, panels, workers);
  return halves;
}

void NarrowPanels::pack_halves(const Convolution& gemm, const std::vector<Panel>& panels, Workers workers) {
  const size_t depth = gemm.input.channels;
  const size_t most_floats = depth * gemm::registers().panel_vectors * lanes_;
  data_ = gemm.weights->prepacked(narrow_key(gemm, name(), panels.size()), [&](const Tensor& plain) {
    const PanelCopier copier(gemm, panels, depth, gemm.weight_steps);
    const std::shared_ptr<std::byte> packed = allocate_weight_bytes(bytes());
    workers.split(panels.size(), 1, [&](size_t begin, size_t end) {
      std::vector<float> panel(most_floats);
      for (size_t i = begin; i < end; ++i) {
        copier.pack(plain.data<float>(), i, panel.data());
        narrow::shorten(format_, panel.data(), copier.size_of(i),
                        packed.get() + first_columns_[i] * column_bytes_);
      }
    });
    NarrowPanels own = *this;
    own.data_ = packed;
    return ir::PrepackedWeight{
        packed, bytes(), [=, shape = plain.shape()] {
          Tensor tensor = Tensor::uninitialized(ElementType::Float32, shape);
          Tensor panel = Tensor::uninitialized(ElementType::Float32, {static_cast<int64_t>(most_floats)});
          for (size_t i = 0; i < copier.count(); ++i) {
            narrow::microkernels(own.format_).unpack(own[i], 0, depth, panel.data<float>());
            copier.unpack(panel.data<float>(), i, tensor.data<float>());
          }
          return tensor;
        }};
  });
}

void NarrowPanels::pack_codes(const Convolution& gemm, const std::vector<Panel>& panels, Workers workers) {
  const BlockQuantization& blocks = *gemm.blocks;
  block_rows_ = blocks.format.block_size;
  blocks_ = blocks.format.blocks();
  const auto as_words = [&](const ir::Constant& constant) {
    return constant.prepacked(narrow_key(gemm, "words", panels.size()), [&](const Tensor& plain) {
      return packed_words(gemm, panels, first_columns_, plain, workers);
    });
  };
  data_ = as_words(*gemm.weights);
  scales_ = as_words(*blocks.scales);
  if (!blocks.zeros) return;
  if (blocks.zeros->type().element() == ElementType::Float32) return void(zeros_ = as_words(*blocks.zeros));
  zeros_ = blocks.zeros->prepacked(
      narrow_key(gemm, text("{} {} zero points", blocks_, name()), panels.size()), [&](const Tensor& plain) {
        ir::PrepackedWeight real =
            packed_words(gemm, panels, first_columns_, real_zero_points(plain, blocks.format), workers);
        real.unpack = nullptr;
        return real;
      });
}

narrow::Panel NarrowPanels::operator[](size_t panel) const {
  const size_t first = first_columns_[panel];
  const auto own = [&](const std::shared_ptr<const std::byte>& all) {
    return all ? reinterpret_cast<const float*>(all.get()) + first * blocks_ : nullptr;
  };
  return {format_,
          (first_columns_[panel + 1] - first) / lanes_,
          data_.get() + first * column_bytes_,
          block_rows_,
          own(scales_),
          own(zeros_)};
}

const std::byte* NarrowPanels::address(size_t panel, size_t row) const {
  return data_.get() + first_columns_[panel] * column_bytes_ +
         row * (first_columns_[panel + 1] - first_columns_[panel]) * bits_ / 8;
}

std::string_view NarrowPanels::name() const { return kFormatNames[static_cast<size_t>(format_)]; }

}  // namespace graphopt::cpu
