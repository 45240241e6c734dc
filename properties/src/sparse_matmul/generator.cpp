#include <algorithm>
#include <map>

#include "common/scales.hpp"
#include "sparse_matmul/family.hpp"

namespace backcheck::properties::sparse_matmul {
namespace {

using Sides = std::array<std::int64_t, 3>;

/// Upper limits: of the members, of a sparse matrix's rows and columns, of a member's entries, and
/// of the third side. Most cases are small, since those find most faults and cost least.
struct Scale {
  std::int64_t batch;
  std::int64_t down;
  std::int64_t across;
  std::int64_t entries;
  std::int64_t width;

  bool is_vast() const { return std::max({batch, down, across, entries, width}) >= kVast; }
};

Scale draw_scale(const Draw& draw, const Kind& kind, const Request& request) {
  // Beside a side that the user has fixed, an immense one could take any amount of memory.
  const auto is_fixed = [&](const char* size) { return request.where.clauses().contains(size); };
  const bool is_free = request.pattern == nullptr &&
                       std::ranges::none_of(std::array{"batch", "rows", "inner", "cols"}, is_fixed);
  if (kind.operands == Operands::sparse_dense && is_free && has_immense_side(draw)) {
    return {1, 2, 2, 3, kImmense};
  }
  return in_turn<Scale>(draw, {4, 5, 5, 12, 8},
                        {{94, {4, 17, 17, 60, 40}},
                         {54, {3, 40, 40, 260, 72}},
                         {24, {2, 9, 9, 40, 520}},
                         {4, {1, 4, 4, 9, 4200}},
                         {20, {3, 130, 130, 1100, 24}},
                         {8, {1, 40, 40, 1100, 136}},
                         {6, {2, 5, 1100, 2100, 16}},
                         {6, {2, 1100, 5, 2100, 16}},
                         {5, {1, 1100, 1100, 9000, 16}},
                         {1, {1, 130, 130, 9000, 136}},
                         {3, {300, 3, 3, 4, 4}},
                         {1, {1, 2, 2, 3, kVast}},
                         {1, {1, 2, kVast, kVast, 2}},
                         {1, {1, kVast, 2, kVast, 2}},
                         {1, {1, kVast, kVast, kVast, 2}},
                         {1, {1, kVast, kVast, 300, 2}},
                         {1, {kVast, 2, 2, 2, 2}}});
}

void shuffle(Draw& draw, SparseArgument& matrix) {
  matrix = matrix.take(draw.permutation(std::ssize(matrix.entries)));
  if (matrix.format == SparseFormat::csr || draw.percent(30)) {
    matrix = matrix.take(matrix.row_order());
  }
}

/// Sorted or not, and with repeats or without.
void draw_order(Draw& draw, SparseArgument& matrix, bool keeps_count) {
  std::vector<Coordinate>& entries = matrix.entries;
  if (draw.percent(10)) {
    for (std::size_t k = 1; k < entries.size(); ++k) {
      if (draw.below(3) == 0) entries[k] = entries[k - 1];
    }
  }
  std::ranges::sort(entries);
  if (!keeps_count && draw.percent(60)) {
    entries.erase(std::ranges::unique(entries).begin(), entries.end());
  }
  if (draw.percent(40)) return shuffle(draw, matrix);
  // All but sorted, which a test of only some entries takes for sorted.
  if (entries.size() < 2 || !draw.percent(12)) return;
  const std::int64_t stray = draw.below(std::ssize(entries) - 1);
  std::swap(entries[stray], entries[stray + 1]);
  if (matrix.format == SparseFormat::csr) matrix = matrix.take(matrix.row_order());
}

class Draft {
 public:
  Draft(const Kind& kind, Draw& draw, const Request& request)
      : kind_(kind),
        draw_(draw),
        where_(request.where),
        pattern_(request.pattern),
        scale_(draw_scale(draw, kind, request)),
        lead_(kind.like(kind.operands == Operands::masked ? "out" : "x_grad")),
        generated_{{request.dtype}},
        index_dtype_(parse_dtype(draw_choice(draw, Setting::index_dtype(), where_, generated_))) {}

  Generated finish() && {
    Case& c = generated_.c;
    draw_sizes();
    c.outputs = {"out"};
    if (kind_.pass == Pass::backward) c.outputs = {"x_grad", "y_grad"};
    if (!scale_.is_vast()) c.outputs = draw_outputs(draw_, c.outputs);
    if (kind_.operands == Operands::sparse_sparse && kind_.pass == Pass::backward) {
      draw_choice(draw_, pattern_setting(), where_, generated_);
    }
    std::vector<std::pair<std::string, Shape>> operands;
    for (const Argument& argument : kind_.arguments()) {
      if (!argument.is_sparse) {
        const bool is_shared = argument.name != "out_grad" && draw_.percent(40);
        operands.emplace_back(argument.name, shape_for(argument, is_shared));
        continue;
      }
      SparseArgument matrix = draw_sparse(argument);
      const Shape values{std::ssize(matrix.entries)};
      if (argument.name != "mask") {
        operands.emplace_back(argument.name + ".values", values);
        matrix.values = Tensor(c.dtype, values);
      }
      matrix.write(argument.name, c);
    }
    draw_operands(draw_, operands, draw_values_for(draw_, c.dtype, scale_.is_vast()), generated_);
    add_reached(generated_, classify(kind_, c));
    return std::move(generated_);
  }

 private:
  void draw_sizes() {
    constexpr std::array kNames{"rows", "inner", "cols"};
    const Side third = kind_.operands == Operands::masked ? kInner : kCols;
    std::int64_t width = scale_.width;
    if (pattern_ != nullptr) {
      where_.require_free({"batch", "entries", kNames.at(lead_.down), kNames.at(lead_.across)});
      sides_[lead_.down] = pattern_->rows;
      sides_[lead_.across] = pattern_->cols;
      width = most_width_on(draw_, *pattern_);
    } else {
      members_ = where_.draw_count(draw_, "batch");
      if (!members_ && scale_.batch > 1 && (scale_.batch > 100 || draw_.percent(40))) {
        members_ = draw_size(draw_, scale_.batch);
      }
      sides_[lead_.down] = draw_rows(draw_, where_, kNames.at(lead_.down), scale_.down);
      sides_[lead_.across] = draw_rows(draw_, where_, kNames.at(lead_.across), scale_.across);
      // Square operands hide a missing transpose from every check of shapes.
      if (where_.clauses().empty() && scale_.down == scale_.across && draw_.percent(20)) {
        sides_[lead_.across] = sides_[lead_.down];
      }
    }
    if (kind_.operands == Operands::sparse_sparse) {
      width = std::max({width, sides_[kRows], sides_[kInner]});
    }
    sides_[third] = scale_.width == kImmense ? kImmense + draw_.between(0, 128)
                                             : draw_cols(draw_, where_, kNames.at(third), width);
  }

  Shape shape_for(const Argument& argument, bool is_shared = false) const {
    const Shape member{sides_[argument.down], sides_[argument.across]};
    return members_ && !is_shared ? member.stacked(*members_) : member;
  }

  SparseArgument draw_sparse(const Argument& argument) {
    SparseArgument matrix{kind_.format, index_dtype_, shape_for(argument), {}};
    const bool leads = argument.name == lead_.name;
    if (leads && pattern_ != nullptr) {
      for (std::int64_t k = 0; k < pattern_->entries(); ++k) {
        matrix.entries.push_back({0, pattern_->row[k], pattern_->col[k]});
      }
      return kind_.format == SparseFormat::csr ? matrix.take(matrix.row_order()) : matrix;
    }
    if (!leads && !where_.clauses().contains("index_dtype") && draw_.percent(10)) {
      matrix.index_dtype = index_dtype_ == DType::int32 ? DType::int64 : DType::int32;
    }
    const bool mirrors_product = !leads && argument.name == "out_grad" && draw_.percent(45);
    if (mirrors_product) {
      matrix.entries = full_pattern(kind_.format, generated_.c, "out");
    } else {
      draw_entries(argument, leads, matrix);
    }
    if (!leads) thin_out(argument, matrix.entries);
    draw_order(draw_, matrix, where_.clauses().contains("entries"));
    return matrix;
  }

  void draw_entries(const Argument& argument, bool leads, SparseArgument& matrix) {
    const auto structure = static_cast<Structure>(draw_.below(kStructureNames.size()));
    if (leads) generated_.classes.emplace_back(kStructureNames.at(static_cast<int>(structure)));
    std::int64_t most = pattern_ != nullptr ? pattern_->entries() : scale_.entries;
    // Beside a vast x, the other factors are mostly far sparser.
    if (!leads && pattern_ == nullptr && most == kVast && draw_.percent(75)) most /= 16;
    // The later members of a long batch take the patterns of earlier ones, which is far quicker.
    constexpr std::int64_t kMostPatterns = 256;
    std::vector<EdgeList> patterns(std::min(members_.value_or(1), kMostPatterns));
    for (EdgeList& drawn : patterns) {
      const bool is_empty = members_ > 1 && draw_.below(8) == 0;
      const std::int64_t count = draw_rows(draw_, where_, "entries", is_empty ? 0 : most);
      drawn = draw_matrix(draw_, structure, count, sides_[argument.down], sides_[argument.across]);
    }
    for (std::int64_t member = 0; member < members_.value_or(1); ++member) {
      const EdgeList& drawn =
          patterns[member < kMostPatterns ? member : draw_.below(kMostPatterns)];
      for (std::size_t k = 0; k < drawn.src.size(); ++k) {
        matrix.entries.push_back({member, drawn.src[k], drawn.dst[k]});
      }
    }
  }

  /// Drops entries of y or out_grad at random, if its products would have too many terms.
  void thin_out(const Argument& argument, std::vector<Coordinate>& entries) {
    using Counts = std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t>;
    const auto count = [&](const char* name, std::int64_t Coordinate::* line) {
      Counts counts;
      for (const Coordinate& entry : SparseArgument::read(generated_.c, name).entries) {
        ++counts[{entry.member, entry.*line}];
      }
      return counts;
    };
    const bool is_y = argument.name == "y";
    Counts by_row = count("x", is_y ? &Coordinate::col : &Coordinate::row);
    Counts by_col = is_y ? Counts() : count("y", &Coordinate::col);
    std::int64_t terms = 0;
    for (const auto& [member, row, col] : entries) {
      terms += by_row[{member, row}] + by_col[{member, col}];
    }
    // On a real pattern the limit keeps one run of the reference to about a second.
    const std::int64_t most = pattern_ != nullptr ? 2'000'000 : draw_.percent(6) ? 300'000 : 40'000;
    if (terms <= most) return;
    std::erase_if(entries, [&](const Coordinate&) { return draw_.below(terms) >= most; });
  }

  const Kind& kind_;
  Draw& draw_;
  const Where& where_;
  const Pattern* pattern_;
  Scale scale_;
  Argument lead_;  ///< the sparse argument that the scale, or a real pattern, is for
  Generated generated_;
  DType index_dtype_;
  std::optional<std::int64_t> members_;
  Sides sides_{};
};

}  // namespace

Setting pattern_setting() { return Setting::one_of("pattern", {"operand", "full"}); }

Generated generate(const Kind& kind, Draw& draw, const Request& request) {
  return Draft(kind, draw, request).finish();
}

}  // namespace backcheck::properties::sparse_matmul
