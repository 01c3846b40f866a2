#pragma once

#include <cstddef>
#include <vector>

namespace graphopt::passes {

/// Divides members between two sides so that the fewest groups have members on both: a minimum cut, found
/// as a maximum flow. Of equally good divisions it takes the one with the smallest first side.
class MinCut {
 public:
  /// These two members stay on their sides.
  static constexpr size_t kFirstSide = 0;
  static constexpr size_t kSecondSide = 1;

  size_t add_member();
  void add_group(const std::vector<size_t>& members);

  /// For each member, whether it is on the first side.
  std::vector<bool> solve() &&;

 private:
  /// Stored next to its reverse edge.
  struct Edge {
    size_t to;
    size_t capacity;
  };

  void connect(size_t from, size_t to, size_t capacity);
  bool augment(size_t first_edge, std::vector<bool>& is_reached);

  std::vector<Edge> edges_;
  std::vector<std::vector<size_t>> leaving_{2};
};

}  // namespace graphopt::passes
