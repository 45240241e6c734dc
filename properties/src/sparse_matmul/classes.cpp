// The classes of shape that a run counts, so that it can say which it did not reach.
#include <algorithm>

#include "sparse_matmul/family.hpp"

namespace backcheck::properties::sparse_matmul {
namespace {

/// Of all a case's arguments together.
struct Facts {
  std::array<std::int64_t, 3> sides{};
  std::int64_t members = 1;
  std::int64_t most_entries = 0;
  std::int64_t longest_row = 0;
  bool has_no_entries = false;
  bool has_empty_row = false;
  bool has_empty_member = false;
  bool has_unequal_members = false;
  bool is_unsorted = false;
  bool has_repeat = false;
  bool has_stored_zero = false;
  bool shares_dense = false;

  void add(SparseArgument matrix) {
    std::vector<Coordinate>& entries = matrix.entries;
    most_entries = std::max(most_entries, std::ssize(entries));
    has_no_entries |= entries.empty();
    is_unsorted |= !std::ranges::is_sorted(entries);
    std::ranges::sort(entries);
    has_repeat |= std::ranges::adjacent_find(entries) != entries.end();
    for (std::int64_t k = 0; matrix.values && k < matrix.values->size(); ++k) {
      has_stored_zero |= matrix.values->get(k) == 0;
    }

    std::vector<std::int64_t> in_member(members);
    std::int64_t filled_rows = 0;
    std::int64_t length = 0;
    for (std::size_t k = 0; k < entries.size(); ++k) {
      const bool starts_row = k == 0 || entries[k].member != entries[k - 1].member ||
                              entries[k].row != entries[k - 1].row;
      filled_rows += starts_row ? 1 : 0;
      length = starts_row ? 1 : length + 1;
      longest_row = std::max(longest_row, length);
      ++in_member[entries[k].member];
    }
    if (entries.empty()) return;
    has_empty_row |= filled_rows < members * matrix.shape.end()[-2];
    has_empty_member |= std::ranges::min(in_member) == 0;
    has_unequal_members |= std::ranges::min(in_member) != std::ranges::max(in_member);
  }
};

Classes classes_of(const Kind& kind, const Facts& f) {
  Classes classes{{"a size of 0", std::ranges::min(f.sides) == 0 || f.members == 0},
                  {"no entries", f.has_no_entries},
                  {"an empty row", f.has_empty_row},
                  {"unsorted entries", f.is_unsorted},
                  {"repeated entries", f.has_repeat},
                  {"over 1,024 entries in a row", f.longest_row > 1024},
                  {"over 32,768 entries", f.most_entries > 32'768},
                  {"a side over 65,535", std::ranges::max(f.sides) > 65'535},
                  {"a batch with unequal counts", f.has_unequal_members},
                  {"an empty member", f.has_empty_member},
                  {"over 65,535 members", f.members > 65'535}};
  const bool is_masked = kind.operands == Operands::masked;
  if (!is_masked || kind.pass == Pass::backward) {
    classes.emplace_back("a stored zero", f.has_stored_zero);
  }
  if (kind.operands == Operands::sparse_sparse) return classes;
  const std::int64_t width = f.sides[is_masked ? kInner : kCols];
  classes.insert(classes.end(), {{"a dense operand that a batch shares", f.shares_dense},
                                 {"a dense width of 1", width == 1},
                                 {"a dense width over 128", width > 128}});
  return classes;
}

}  // namespace

Classes all_classes(const Kind& kind) { return classes_of(kind, {}); }

Classes classify(const Kind& kind, const Case& c) {
  const Shape out = product_shape(kind, Call::reading(c));
  Facts facts{.members = out.rank() == 3 ? out[0] : 1};
  for (const Argument& argument : kind.arguments()) {
    const Shape shape = shape_of(c, argument);
    facts.sides[argument.down] = shape.end()[-2];
    facts.sides[argument.across] = shape.end()[-1];
    facts.shares_dense |= facts.members > 1 && shape.rank() == 2;
    if (argument.is_sparse) facts.add(SparseArgument::read(c, argument.name));
  }
  return classes_of(kind, facts);
}

}  // namespace backcheck::properties::sparse_matmul
