#include "gpu/codegen/attention_kernel.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "gpu/codegen/group_limits.h"
#include "gpu/codegen/scalars.h"
#include "gpu/codegen/writer.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

// A work-group takes a tile of one head's queries through the keys, block by block, with an online softmax:
// each query keeps its highest score so far, and its sums are rescaled when that rises. Eight work-items
// share a query. Each scores four keys of a block, and then sums every eighth float4 of the result's row, in
// registers.

namespace graphopt::gpu::codegen {
namespace {

constexpr int64_t kItemsPerQuery = 8;
constexpr int64_t kKeysPerItem = kAttentionKeyBlock / kItemsPerQuery;
constexpr int64_t kColumnsPerRound = kItemsPerQuery * kFloat4Lanes;

int64_t local_floats() { return max_local_bytes() / int64_t{sizeof(float)}; }

/// Deeper keys are scored in slices, and wider values are shared out among work-groups. A block of such rows
/// takes up to half of the local memory.
int64_t longest_row() {
  return local_floats() / 2 / kAttentionKeyBlock / kColumnsPerRound * kColumnsPerRound;
}

/// An odd number of float4s, which spreads a column over the banks of local memory.
constexpr int64_t odd_pitch(int64_t columns) { return (columns / kFloat4Lanes | 1) * kFloat4Lanes; }

/// The matrix of the head that a work-item is on.
class HeadMatrix {
 public:
  HeadMatrix(Writer& writer, const HeadMatrices& heads, const Index& head) : view_(heads.matrix) {
    if (heads.loops) {
      view_.origin = heads.first;
      for (size_t i = 0; i < heads.loops->sizes.size(); ++i)
        add_axis(view_, heads.loops->sizes[i], heads.loops->strides[i]);
      head_ = head_.with(head, Walk(view_.shape, axes_between(2, view_.shape.size())));
      return;
    }
    // The heads lie on one more axis, whose stride shows how they are aligned.
    const int64_t lowest = std::ranges::min(heads.origins);
    view_.origin = lowest;
    int64_t stride = 0;
    for (const int64_t origin : heads.origins) stride = std::gcd(stride, origin - lowest);
    if (stride == 0) return;
    Shape places = heads.origins;
    for (int64_t& place : places) place = (place - lowest) / stride;
    const size_t axis = add_axis(view_, std::ranges::max(places) + 1, stride);
    head_ = head_.with(writer.let("place", look_up(writer, places, head)), along(axis));
  }

  const TensorView& view() const { return view_; }
  bool lies_in_rows() const {
    return std::abs(view_.strides[1].value()) <= std::abs(view_.strides[0].value());
  }
  int64_t lanes() const { return along(1).moves_as_float4(view_) ? kFloat4Lanes : 1; }

  Position at(const Index& row, const Index& column, int64_t lanes = 1) const {
    return head_.with(row, along(0)).with(column, along(1), lanes);
  }

 private:
  Walk along(size_t axis) const { return {view_.shape, {axis}}; }

  static Index look_up(Writer& writer, const Shape& places, const Index& head) {
    if (const auto nest = LoopNest::through(places))
      return Walk(nest->sizes, axes_between(0, nest->sizes.size())).offset(head, nest->strides) + places[0];
    const TensorView table = table_view(make_tensor(ElementType::Int32, {std::ssize(places)}, places));
    return Index(writer.load_one(table, Position().with(head, Walk(table))));
  }

  TensorView view_;
  Position head_;
};

/// A tile's extent on one axis.
struct TileSide {
  Index first;
  int64_t size;
  Extent limit;
  bool is_whole = limit.is_multiple_of(size);  ///< Whether all tiles together end at the limit.

  std::string has(const Index& place) const { return is_whole ? "" : below(first + place, limit); }
};

/// A matrix in local memory.
struct LocalMatrix {
  std::string name;
  int64_t pitch = 0;

  std::string at(const Index& row, const Index& column) const {
    return text("{}[{}]", name, row * pitch + column);
  }
  std::string float4_at(const Index& row, const Index& column) const {
    return text("*(LOCAL float4*)({} + ({}))", name, row * pitch + column);
  }
};

/// What each split of the keys leaves for the merge, as views of [heads, queries, width, splits].
struct PartialResults {
  PartialResults(const AttentionProblem& problem, int64_t splits, LaunchSequence& sequence) {
    const Extent queries = problem.result.rows();
    const int64_t width = problem.result.columns();
    const auto add = [&](int64_t columns) {
      const Extent matrix = queries * columns;
      return TensorView{sequence.add_scratch((problem.heads() * splits * matrix).value() * sizeof(float)),
                        ElementType::Float32,
                        {problem.heads(), queries, width, splits},
                        {splits * matrix, columns, columns > 1 ? 1 : 0, matrix}};
    };
    sums = add(width);
    peaks = add(1);
    totals = add(1);
  }

  Position at(const std::vector<Index>& coordinates) const {
    Position position;
    for (size_t axis = 0; axis < coordinates.size(); ++axis)
      position = position.with(coordinates[axis], Walk(sums.shape, {axis}));
    return position;
  }

  TensorView sums;
  TensorView peaks;
  TensorView totals;
};

// A query has no weights if all its keys are hidden, when their total is 0, or if it is NaN. Where such a
// query is to give zeros, weights that are NaN are kept out of its sums. A sum is then finite unless a value
// is not, which is when the model's zero weights give NaN too.

std::string usable_weight(const AttentionProblem& problem, const std::string& weight) {
  return problem.zero_masked_rows ? text("fmax({}, 0.0f)", weight) : weight;
}

std::string weighted_mean(const AttentionProblem& problem, const std::string& sum, const std::string& total) {
  return problem.zero_masked_rows ? text("({1} > 0.0f ? {0} / {1} : {0} - {0})", sum, total)
                                  : text("{} / {}", sum, total);
}

class TiledAttention {
 public:
  TiledAttention(std::string label, const AttentionProblem& problem, AttentionTile tile)
      : problem_(problem),
        tile_(tile),
        width_(even_part(problem.result.columns(), longest_row(), kColumnsPerRound)),
        depth_(slice_depth()),
        writer_(std::move(label)) {
    divide_work();
    declare_state();
    if (problem.mask) mask_.emplace(writer_, *problem.mask, head_);
    if (problem.visible) visible_.emplace(writer_, *problem.visible, head_);
  }

  Launch write() {
    attend();
    store_result();
    return writer_.finish();
  }

  Launch write_split(const PartialResults& partial) {
    attend();
    store_partial(partial);
    return writer_.finish();
  }

  Launch write_repair() {
    return_if_sound();
    return write();
  }

 private:
  /// A work-item's part in one query.
  struct Query {
    Index row;  ///< Within the tile.
    std::string peak;
    std::string total;  ///< Of its own keys' weights.
    Values sums;        ///< Each a float4.
  };

  /// An assignment to local memory, whose value waits in registers.
  struct Delivery {
    std::string condition;
    std::string assignment;
  };

  /// The size of the fewest equal parts, each a multiple of `unit`, that are not longer than `most`.
  static int64_t even_part(int64_t length, int64_t most, int64_t unit) {
    return round_up(divide_up(length, divide_up(length, most)), unit);
  }

  /// A block's values take the place of its keys.
  int64_t block_floats(int64_t depth) const {
    return kAttentionKeyBlock * std::max(odd_pitch(depth), width_);
  }

  int64_t slice_depth() const {
    const auto floats = [&](int64_t depth) {
      const int64_t per_query = odd_pitch(depth) + odd_pitch(kAttentionKeyBlock) + kItemsPerQuery;
      return tile_.queries * per_query + block_floats(depth);
    };
    int64_t most = longest_row();
    while (floats(most) >= local_floats()) most -= kFloat4Lanes;
    return even_part(problem_.keys.columns(), most, kFloat4Lanes);
  }

  bool is_sliced() const { return depth_ < problem_.keys.columns(); }
  Index own_key(int64_t number) const { return member_ + number * kItemsPerQuery; }
  Index own_column(int64_t round) const { return member_ * kFloat4Lanes + round * kColumnsPerRound; }

  void divide_work() {
    const int64_t across = divide_up(problem_.result.columns(), width_);
    const Extent down = parts_of(problem_.result.rows(), tile_.queries);
    writer_.set_grid(problem_.heads() * tile_.splits * down * across, tile_.items);
    head_ = writer_.let("head", group() / (tile_.splits * down * across));
    split_ = writer_.let("split", group() / (down * across) % tile_.splits);
    rows_ = {writer_.let("first_query", group() / across % down * tile_.queries), tile_.queries,
             problem_.result.rows()};
    columns_ = {writer_.let("first_column", group() % across * width_), width_, problem_.result.columns()};
    member_ = writer_.let("member", item() % kItemsPerQuery);
  }

  void declare_state() {
    const auto for_each_query = [&](std::string_view stem, int64_t pitch) {
      return LocalMatrix{writer_.shared("float", stem, tile_.queries * pitch), pitch};
    };
    local_queries_ = for_each_query("queries", odd_pitch(depth_));
    weights_ = for_each_query("weights", odd_pitch(kAttentionKeyBlock));
    board_ = for_each_query("board", kItemsPerQuery);
    local_keys_ = {writer_.shared("float", "block", block_floats(depth_)), odd_pitch(depth_)};
    local_values_ = {local_keys_.name, width_};

    for (int64_t row = 0; row < tile_.queries; row += tile_.items / kItemsPerQuery) {
      // Starting from a finite peak keeps -inf minus the peak from being NaN.
      Query query{writer_.let("row", item() / kItemsPerQuery + row),
                  writer_.variable("float", "peak", literal(-FLT_MAX)),
                  writer_.variable("float", "total", "0"), Values(width_ / kColumnsPerRound)};
      for (std::string& sum : query.sums) sum = writer_.variable("float4", "sum", "quad(0, 0, 0, 0)");
      queries_.push_back(std::move(query));
    }
  }

  /// Leaves each query's peak, total and sums in its work-items' registers.
  void attend() {
    const HeadMatrix queries(writer_, problem_.queries, head_);
    const HeadMatrix keys(writer_, problem_.keys, head_);
    const HeadMatrix values(writer_, problem_.values, head_);
    if (!is_sliced()) deliver(fetch(queries, rows_, {0, depth_, problem_.keys.columns()}, local_queries_));

    const Extent count = problem_.keys.rows();
    const Extent share = parts_of(parts_of(count, tile_.splits), kAttentionKeyBlock) * kAttentionKeyBlock;
    writer_.loop(0, share, kAttentionKeyBlock, [&](const Index& done) {
      const TileSide block{writer_.let("first_key", split_ * share + done), kAttentionKeyBlock, count,
                           !count.is_free() && share * tile_.splits == count};
      // Values and masks are on their way from global memory while the keys are scored.
      const std::vector<Delivery> deliveries = fetch(values, block, columns_, local_values_);
      const std::vector<Values> addends = load_mask(mask_, block);
      const std::vector<Values> visibility = load_mask(visible_, block);
      const std::vector<Values> scores = multiply(queries, keys, block);
      apply_masks(scores, addends, visibility, block);
      writer_.line("BARRIER();");
      weigh(scores);
      deliver(deliveries);
      writer_.line("BARRIER();");
      mix();
    });
    total_weights();
  }

  /// Each work-item looks at its share of the mask, and at the results that it would write.
  void return_if_sound() {
    const HeadMatrix result(writer_, problem_.result, head_);
    for (const Query& query : queries_) {
      const Index row = rows_.first + query.row;
      const std::string highest = writer_.variable("float", "highest", "0");
      writer_.when(rows_.has(query.row), [&] {
        writer_.line("{} = {};", highest, literal(-INFINITY));
        writer_.line("#pragma unroll 8");
        writer_.loop(member_, problem_.keys.rows(), kItemsPerQuery, [&](const Index& key) {
          writer_.line("{0} = maximum({0}, {1});", highest,
                       writer_.load_one(mask_->view(), mask_->at(row, key)));
        });
      });
      // x - x is NaN unless x is finite.
      for_each_sum(query, result.lanes(), [&](const Index& column, const Values& /*sums*/) {
        for (const std::string& x : writer_.load(result.view(), result.at(row, column, result.lanes())))
          writer_.line("{0} += {1} - {1};", highest, x);
      });
      writer_.line("{} = {};", board_.at(query.row, member_), highest);
    }
    writer_.line("BARRIER();");
    const std::string farthest = writer_.variable("float", "farthest", "0");
    writer_.loop(0, tile_.queries, 1, [&](const Index& row) {
      writer_.line("{0} = maximum({0}, fabs({1}));", farthest, highest_on_board("maximum", row));
    });
    writer_.line("if ({} <= {}) return;", farthest, literal(kModerateMask));
  }

  std::string highest_on_board(std::string_view function, const Index& row) const {
    std::string highest = board_.at(row, 0);
    for (int64_t other = 1; other < kItemsPerQuery; ++other)
      highest = text("{}({}, {})", function, highest, board_.at(row, other));
    return highest;
  }

  /// Neighbouring work-items take neighbours in memory. What lies past the matrix is zero.
  std::vector<Delivery> fetch(const HeadMatrix& matrix, const TileSide& rows, const TileSide& columns,
                              const LocalMatrix& to) {
    const int64_t lanes = matrix.lanes();
    const bool along_rows = lanes > 1 || matrix.lies_in_rows();
    const int64_t run = along_rows ? columns.size / lanes : rows.size;
    const int64_t loads = rows.size * columns.size / lanes;
    std::vector<Delivery> deliveries;
    for (int64_t done = 0; done < loads; done += tile_.items) {
      const std::string has_load = done + tile_.items > loads ? below(item(), loads - done) : "";
      const Index cell = item() + done;
      const Index row = along_rows ? cell / run : cell % run;
      const Index column = along_rows ? cell % run * lanes : cell / run;
      const Values values =
          writer_.load(matrix.view(), matrix.at(rows.first + row, columns.first + column, lanes)
                                          .provided(all_of({has_load, rows.has(row), columns.has(column)})));
      deliveries.push_back(
          {has_load, lanes > 1 ? text("{} = quad({});", to.float4_at(row, column), join(values, ", "))
                               : text("{} = {};", to.at(row, column), values[0])});
    }
    return deliveries;
  }

  void deliver(const std::vector<Delivery>& deliveries) {
    for (const Delivery& delivery : deliveries)
      writer_.when(delivery.condition, [&] { writer_.line("{}", delivery.assignment); });
  }

  /// Like scores, by a work-item's query and then by its key. Empty if there is no such mask.
  std::vector<Values> load_mask(const std::optional<HeadMatrix>& mask, const TileSide& block) {
    if (!mask) return {};
    std::vector<Values> values;
    for (const Query& query : queries_) {
      Values& row = values.emplace_back();
      for (int64_t key = 0; key < kKeysPerItem; ++key) {
        const Position at = mask->at(rows_.first + query.row, block.first + own_key(key));
        row.push_back(writer_.load_one(mask->view(),
                                       at.provided(all_of({rows_.has(query.row), block.has(own_key(key))}))));
      }
    }
    return values;
  }

  std::vector<Values> multiply(const HeadMatrix& queries, const HeadMatrix& keys, const TileSide& block) {
    std::vector<Values> scores(queries_.size());
    for (Values& row : scores) row = writer_.floats("score", kKeysPerItem, "0");
    const auto add_slice = [&](const Index& first) {
      const TileSide slice{first, depth_, problem_.keys.columns()};
      const std::vector<Delivery> deliveries = fetch(keys, block, slice, local_keys_);
      writer_.line("BARRIER();");
      deliver(deliveries);
      if (is_sliced()) deliver(fetch(queries, rows_, slice, local_queries_));
      writer_.line("BARRIER();");
      writer_.line("#pragma unroll 4");
      writer_.loop(0, depth_, kFloat4Lanes, [&](const Index& step) { add_products(scores, step); });
    };
    is_sliced() ? writer_.loop(0, problem_.keys.columns(), depth_, add_slice) : add_slice(0);
    return scores;
  }

  void add_products(const std::vector<Values>& scores, const Index& step) {
    Values keys;
    for (int64_t key = 0; key < kKeysPerItem; ++key)
      keys.push_back(writer_.define("float4", "key", local_keys_.float4_at(own_key(key), step)));
    for (size_t i = 0; i < queries_.size(); ++i) {
      const std::string query =
          writer_.define("float4", "query", local_queries_.float4_at(queries_[i].row, step));
      for (int64_t key = 0; key < kKeysPerItem; ++key) {
        writer_.line("{0} = {0} + {1}.x * {2}.x + {1}.y * {2}.y + {1}.z * {2}.z + {1}.w * {2}.w;",
                     scores[i][key], query, keys[key]);
      }
    }
  }

  /// Also posts the work-item's highest score for each query.
  void apply_masks(const std::vector<Values>& scores, const std::vector<Values>& addends,
                   const std::vector<Values>& visibility, const TileSide& block) {
    for (size_t i = 0; i < queries_.size(); ++i) {
      std::string highest = queries_[i].peak;
      for (int64_t key = 0; key < kKeysPerItem; ++key) {
        std::string score = text("{} * {}", scores[i][key], literal(problem_.scale));
        if (visible_) score = text("({} == 0.0f ? 0.0f : {})", visibility[i][key], score);
        if (mask_) score += " + " + addends[i][key];
        if (const std::string exists = block.has(own_key(key)); !exists.empty())
          score = text("{} ? {} : {}", exists, score, literal(-INFINITY));
        writer_.line("{} = {};", scores[i][key], score);
        highest = text("fmax({}, {})", highest, scores[i][key]);
      }
      writer_.line("{} = {};", board_.at(queries_[i].row, member_), highest);
    }
  }

  void weigh(const std::vector<Values>& scores) {
    for (size_t i = 0; i < queries_.size(); ++i) {
      const Query& query = queries_[i];
      const std::string peak = writer_.define("float", "peak", highest_on_board("fmax", query.row));
      const std::string decay = writer_.define("float", "decay", text("exp({} - {})", query.peak, peak));
      writer_.line("{} = {};", query.peak, peak);
      writer_.line("{} *= {};", query.total, decay);
      for (const std::string& sum : query.sums)
        writer_.line("{0} = quad({0}.x * {1}, {0}.y * {1}, {0}.z * {1}, {0}.w * {1});", sum,
                     usable_weight(problem_, decay));
      for (int64_t key = 0; key < kKeysPerItem; ++key) {
        const std::string weight =
            writer_.define("float", "weight", text("exp({} - {})", scores[i][key], peak));
        writer_.line("{} += {};", query.total, weight);
        writer_.line("{} = {};", weights_.at(query.row, own_key(key)), usable_weight(problem_, weight));
      }
    }
  }

  void mix() {
    writer_.line("#pragma unroll 2");
    writer_.loop(0, kAttentionKeyBlock, kFloat4Lanes, [&](const Index& first) {
      Values weights;
      for (const Query& query : queries_)
        weights.push_back(writer_.define("float4", "weights", weights_.float4_at(query.row, first)));
      for (int64_t key = 0; key < kFloat4Lanes; ++key) {
        for (int64_t round = 0; round < width_ / kColumnsPerRound; ++round) {
          const std::string value =
              writer_.define("float4", "value", local_values_.float4_at(first + key, own_column(round)));
          for (size_t i = 0; i < queries_.size(); ++i)
            writer_.line("{0} = add_product({0}, {1}.{2}, {3});", queries_[i].sums[round], weights[i],
                         "xyzw"[key], value);
        }
      }
    });
  }

  /// Gives each of a query's work-items the total over all of them, added in one order.
  void total_weights() {
    for (const Query& query : queries_) writer_.line("{} = {};", board_.at(query.row, member_), query.total);
    writer_.line("BARRIER();");
    for (const Query& query : queries_) {
      Values parts;
      for (int64_t other = 0; other < kItemsPerQuery; ++other) parts.push_back(board_.at(query.row, other));
      writer_.line("{} = {};", query.total, join(parts, " + "));
    }
  }

  /// Calls `store` for each `lanes` of the work-item's sums that lie within the result, with their column.
  void for_each_sum(const Query& query, int64_t lanes, absl::FunctionRef<void(const Index&, Values)> store) {
    for (int64_t first = 0; first < width_ / kItemsPerQuery; first += lanes) {
      const int64_t round = first / kFloat4Lanes;
      const Index column = own_column(round) + first % kFloat4Lanes;
      Values sums;
      for (int64_t i = first; i < first + lanes; ++i)
        sums.push_back(text("{}.{}", query.sums[round], "xyzw"[i % kFloat4Lanes]));
      writer_.when(all_of({rows_.has(query.row), columns_.has(column)}),
                   [&] { store(columns_.first + column, sums); });
    }
  }

  void store_result() {
    const HeadMatrix result(writer_, problem_.result, head_);
    for (const Query& query : queries_) {
      for_each_sum(query, result.lanes(), [&](const Index& column, Values values) {
        for (std::string& value : values) value = weighted_mean(problem_, value, query.total);
        writer_.store(result.view(), result.at(rows_.first + query.row, column, result.lanes()), values);
      });
    }
  }

  void store_partial(const PartialResults& partial) {
    for (const Query& query : queries_) {
      const auto at = [&](const Index& column) {
        return partial.at({head_, rows_.first + query.row, column, split_});
      };
      for_each_sum(query, 1, [&](const Index& column, const Values& sum) {
        writer_.store(partial.sums, at(column), sum);
      });
      writer_.when(all_of({rows_.has(query.row), below(columns_.first + member_, 1)}), [&] {
        writer_.store(partial.peaks, at(0), {query.peak});
        writer_.store(partial.totals, at(0), {query.total});
      });
    }
  }

  const AttentionProblem& problem_;
  AttentionTile tile_;
  int64_t width_;  // Of the work-group's part of the result.
  int64_t depth_;  // Of a slice.
  Writer writer_;

  Index head_;
  Index split_;
  TileSide rows_{0, 1, 0};
  TileSide columns_{0, 1, 0};
  Index member_;  // This work-item's number among those of its queries.
  std::vector<Query> queries_;
  std::optional<HeadMatrix> mask_;
  std::optional<HeadMatrix> visible_;

  LocalMatrix local_queries_;
  LocalMatrix local_keys_;
  LocalMatrix local_values_;
  LocalMatrix weights_;
  LocalMatrix board_;  // One number from each work-item of a query.
};

/// Rescales each split's sums to the highest peak of all, and adds them up.
Launch merge_splits(const AttentionProblem& problem, const PartialResults& partial) {
  Writer writer("attention_merge");
  const Position at = writer.spread(Walk(partial.sums.shape, {0, 1, 2}));
  const Walk splits(partial.sums.shape, {3});
  const std::string peak = writer.variable("float", "peak", literal(-FLT_MAX));
  writer.for_each(at, splits, [&](const Position& split) {
    writer.line("{0} = fmax({0}, {1});", peak, writer.load_one(partial.peaks, split));
  });
  const std::string total = writer.variable("float", "total", "0");
  const std::string sum = writer.variable("float", "sum", "0");
  writer.for_each(at, splits, [&](const Position& split) {
    const std::string decay =
        writer.define("float", "decay", text("exp({} - {})", writer.load_one(partial.peaks, split), peak));
    writer.line("{} += {} * {};", total, decay, writer.load_one(partial.totals, split));
    writer.line("{} += {} * {};", sum, usable_weight(problem, decay), writer.load_one(partial.sums, split));
  });
  const HeadMatrix result(writer, problem.result, writer.let("head", at.coordinate(0)));
  writer.store(result.view(), result.at(at.coordinate(1), at.coordinate(2)),
               {weighted_mean(problem, sum, total)});
  return writer.finish();
}

}  // namespace

LaunchSequence tiled_attention(const AttentionProblem& problem, AttentionTile tile) {
  LaunchSequence sequence = problem.prologue;
  if (tile.splits == 1) {
    sequence.launches.push_back(TiledAttention("attention", problem, tile).write());
  } else {
    const PartialResults partial(problem, tile.splits, sequence);
    sequence.launches.push_back(TiledAttention("attention", problem, tile).write_split(partial));
    sequence.launches.push_back(merge_splits(problem, partial));
  }
  if (problem.epilogue) sequence.launches.push_back(*problem.epilogue);
  return sequence;
}

Launch attention_repair(const AttentionProblem& problem) {
  return TiledAttention("attention_repair", problem, {16, std::min<int64_t>(128, max_group_size())})
      .write_repair();
}

}  // namespace graphopt::gpu::codegen
