#include "ops/attention/attention.h"

#include <algorithm>
#include <memory>

#include "gpu/codegen/attention_kernel.h"
#include "gpu/codegen/family.h"
#include "gpu/codegen/group_limits.h"
#include "gpu/codegen/scalars.h"
#include "tensor/sizes.h"

// Which attention gets the tiled kernel, and with which tiles.

namespace graphopt::gpu::codegen {
namespace {

/// The scores are computed anew for each 128 columns of the values, so wider ones are better off decomposed.
constexpr int64_t kWidestValues = 512;

/// Enough work-groups to keep a large GPU busy.
constexpr int64_t kBusyAttentionGroups = 512;

std::string attention_refusal(const ir::Node& node) {
  const ops::Attention& op = *node.op().as<ops::Attention>();
  if (op.causal || op.softcap != 0 || node.input(ops::Attention::kSinks) != nullptr)
    return "it has positions, a cap or sinks";
  if (std::string reason = type_refusal(node, is_real); !reason.empty()) return reason;
  const auto addressing = ops::Attention::addressing_of(node);
  if (!addressing) return "an operand is empty or a vector, or a mask adds queries or keys";
  return addressing->result.columns <= kWidestValues ? ""
                                                     : text("its heads are wider than {}", kWidestValues);
}

int64_t groups_for(const AttentionProblem& problem, AttentionTile tile) {
  return (problem.heads() * parts_of(problem.result.rows(), tile.queries)).ceiling();
}

/// Few queries leave a GPU idle unless their keys are shared out, which is worth a launch if there are many.
int64_t splits_for(const AttentionProblem& problem, AttentionTile tile) {
  constexpr int64_t kFewestBlocks = 8;
  constexpr int64_t kMostSplits = 64;
  const int64_t blocks = divide_up(problem.keys.rows().ceiling(), kAttentionKeyBlock);
  const int64_t wanted = std::min(kBusyAttentionGroups / groups_for(problem, tile), kMostSplits);
  if (blocks < kFewestBlocks || wanted < 4) return 1;
  return divide_up(blocks, std::max<int64_t>(divide_up(blocks, wanted), 2));
}

/// The most promising first. A larger tile does more with what it loads, but makes fewer work-groups.
std::vector<AttentionTile> attention_tiles(const AttentionProblem& problem) {
  // With four queries for each work-item, only narrow sums fit into its registers.
  const AttentionTile large{32, problem.result.columns() <= 64 ? 64 : 128};
  const AttentionTile medium{16, std::min<int64_t>(128, max_group_size())};
  const AttentionTile small{8, std::min<int64_t>(64, max_group_size())};
  std::vector tiles{small};
  if (problem.result.rows().ceiling() > small.queries) tiles.insert(tiles.begin(), medium);
  if (problem.result.rows().ceiling() > medium.queries && large.items <= max_group_size())
    tiles.insert(tiles.begin() + (groups_for(problem, large) >= kBusyAttentionGroups ? 0 : 1), large);
  AttentionTile split = tiles.front();
  split.splits = splits_for(problem, split);
  if (split.splits > 1) tiles.insert(tiles.begin(), split);
  return tiles;
}

std::vector<Candidate> attention_candidates(const ir::Node& node) {
  const auto problem = std::make_shared<const AttentionProblem>(AttentionProblem::of(node));
  std::vector<Candidate> candidates;
  for (const AttentionTile tile : attention_tiles(*problem)) {
    candidates.push_back({text("generated:attention:{}{}", tile.queries, tile.splits > 1 ? ":split" : ""),
                          [problem, tile] { return tiled_attention(*problem, tile); }});
  }
  return candidates;
}

}  // namespace

const Family kAttention{is_one_of<ops::Attention>, attention_refusal, attention_candidates};

}  // namespace graphopt::gpu::codegen
