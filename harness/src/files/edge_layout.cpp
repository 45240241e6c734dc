#include "files/edge_layout.hpp"

#include <algorithm>
#include <cctype>
#include <span>

#include <fmt/format.h>

namespace backcheck::harness {
namespace {

constexpr std::size_t kSampledRows = 100;
constexpr std::size_t kMostHeadings = 20;
constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kUnclearHeader =
    "this header leaves in doubt which columns are an edge's ends; name those two, and no others, "
    "source and target, or if it is a title, make it a comment";

/// "Nan" may be somebody's name.
bool is_number(std::string_view field) {
  return std::ranges::any_of(field, is_digit) && parse_real(field);
}

/// "2,5" or "0,125", where "1,250" may be a thousand and a quarter of that.
bool shows_decimal_comma(std::string_view field) {
  const std::size_t comma = field.find(',');
  if (comma == kNone || field.starts_with('{')) return false;
  return field.size() - comma != 4 || parse_real(field.substr(0, comma)) == 0;
}

/// "ann" or "10.0.0.1", but not "(0" or "->", which are parts of some other format.
bool is_name(std::string_view field) {
  if (std::ranges::any_of(field, [](unsigned char c) { return c > 127 || std::isalpha(c) != 0; })) {
    return field.find_first_of("<{[") != 0;
  }
  return !field.empty() && is_digit(field.front()) && is_digit(field.back()) &&
         std::ranges::none_of(field, is_blank);
}

/// As "Links from a to b" or "Columns: src dst", whatever the length of the lines below.
bool is_sentence(const Fields& words) {
  if (words.size() < 3) return false;
  const auto to = std::ranges::find(words, "to");
  const bool is_preposition =
      to != words.begin() && to < words.end() - 1 && *(to - 1) != "from" && *(to + 1) != "from";
  return is_preposition || words[0].ends_with(':');
}

struct Row {
  Lines place;
  char separator;
  Fields fields;

  explicit Row(const Lines& lines) : place(lines), separator(separator_of(lines.line())) {
    // Among numbers, tabs may pad or stand beside spaces.
    if (separator == '\t') split_fields(place.line(), kBlanks, fields);
    if (separator == '\t' && is_all_numbers()) separator = kBlanks;
    split_fields(place.line(), separator, fields);
  }

  bool has_number_at(std::size_t i) const { return i < fields.size() && is_number(fields[i]); }
  /// In any form that a weight may have.
  bool has_value_at(std::size_t i) const {
    if (i >= fields.size()) return false;
    const std::string_view field = fields[i];
    return parse_real(field.substr(0, field.find(','))) || field.starts_with('{');
  }
  bool is_all_numbers() const { return std::ranges::all_of(fields, is_number); }
  bool is_split_like(const Row& other) const {
    const auto plain = [](char c) { return c == '\t' ? kBlanks : c; };
    return plain(separator) == plain(other.separator);
  }
  bool is_shaped_like(const Row& other) const {
    return is_split_like(other) && fields.size() == other.fields.size();
  }
  /// A header may be longer than an edge whose last fields are empty, or shorter than a broken one.
  bool may_head(const Row& edge) const {
    return is_shaped_like(edge) ||
           (is_split_like(edge) && separator != kBlanks && fields.size() > 1 && !is_prose() &&
            std::ranges::none_of(fields, is_number));
  }
  /// As "My graph, 2024" or "Nodes: 7".
  bool is_prose() const { return fields[0].find(' ') != kNone || fields[0].ends_with(':'); }
  /// What pandas puts above columns that have no names.
  bool is_pandas_header() const {
    return fields == Fields{"", "0", "1"} || fields == Fields{"", "0", "1", "2"};
  }
};

class Finder {
 public:
  explicit Finder(Lines lines) {
    while (rows_.size() < kSampledRows && lines.next()) {
      if (is_comment(lines.line())) continue;
      if (rows_.emplace_back(lines).fields.empty()) rows_.pop_back();
    }
    if (rows_.empty()) throw lines.file_error("has no edges");
  }

  EdgeLayout find(Lines& lines, std::string_view comment) {
    const std::size_t numbered =
        std::ranges::find_if(
            rows_, [](const Row& row) { return row.has_number_at(0) && row.has_number_at(1); }) -
        rows_.begin();
    if (!follow_header(numbered) && !follow_comment(comment, numbered)) {
      numbered < rows_.size() ? follow_numbers(numbered) : follow_names();
    }
    examine_edges();
    for (const Row& heading : std::span(rows_).first(first_)) {
      assume(fmt::format("line {} is a heading", heading.place.number()));
    }
    if (first_ > 0) lines = rows_[first_ - 1].place;
    return std::move(layout_);
  }

 private:
  bool follow_header(std::size_t numbered) {
    for (std::size_t i = 0; i < std::min(numbered, kMostHeadings); ++i) {
      const Row& row = rows_[i];
      if (!names_both_ends(row.fields)) continue;
      const auto columns = named_columns(row.fields);
      // Further down, "u v" is more likely an edge between letters.
      if (i > 0 && columns && row.fields[columns->source].size() == 1) continue;
      if (i + 1 == rows_.size()) throw row.place.error("there are no edges below this header");
      const Row& below = rows_[i + 1];
      const bool is_title = row.separator == kBlanks && row.fields.size() > below.fields.size();
      if (is_title) continue;
      if (!columns) throw row.place.error(kUnclearHeader);
      const bool fits = below.is_all_numbers() && below.fields.size() == row.fields.size();
      take_header(*columns, fits ? below : row);
      layout_.model_line = row.place.number();
      first_ = i + 1;
      return true;
    }
    return false;
  }

  /// SNAP and numpy.savetxt put their header in a comment.
  bool follow_comment(std::string_view comment, std::size_t numbered) {
    comment.remove_prefix(std::min(comment.find_first_not_of("#%/ \t"), comment.size()));
    Fields header;
    split_fields(comment, separator_of(comment), header);
    const Row& row = rows_.front();
    const bool has_headings = numbered > 0 && numbered < rows_.size();
    if (has_headings || header.size() != row.fields.size()) return false;
    if (separator_of(comment) == kBlanks && is_sentence(header)) return false;
    const bool is_named = names_both_ends(header);
    // Only a word such as "time", where an end would be, shows that other words are a header.
    if (!is_named &&
        (header.size() < 3 || !(names_attribute(header[0]) || names_attribute(header[1])))) {
      return false;
    }
    const auto columns = is_named ? named_columns(header) : std::nullopt;
    if (!columns) {
      throw row.place.file_error(fmt::format(
          "the comment '{}' may be a header that leaves in doubt which columns are an edge's ends; "
          "put a header such as source,target,weight below it",
          excerpt(comment)));
    }
    take_header(*columns, row);
    assume("the comment above the edges is their header");
    return true;
  }

  void follow_numbers(std::size_t numbered) {
    const Row& model = rows_[numbered];
    // A line that may be a broken edge is taken for an edge, and so refused.
    for (int alike = 0; first_ < std::min(numbered, kMostHeadings); ++first_) {
      const Row& row = rows_[first_];
      if (row.is_prose() || row.is_pandas_header()) continue;
      const bool has_number = row.has_number_at(0) || row.has_number_at(1);
      if (has_number && row.fields.size() <= model.fields.size()) break;
      if (row.is_shaped_like(model) && ++alike > 1) break;
    }
    take_unnamed(model);
  }

  void follow_names() {
    const auto alike = [&](const Row& row) {
      return std::ranges::count_if(rows_,
                                   [&](const Row& other) { return row.is_shaped_like(other); });
    };
    const Row& model = *std::ranges::max_element(rows_, {}, alike);
    if (alike(model) == 1) {
      throw rows_.back().place.error(
          "expected an edge, as two node numbers, or as two names below a header such as "
          "source,target");
    }
    first_ = std::min<std::size_t>(&model - rows_.data(), kMostHeadings);
    // A header has words where all below it are numbers.
    const auto edges = std::span(rows_).subspan(first_ + 1);
    const Row& top = rows_[first_];
    bool has_header = std::ranges::none_of(top.fields, is_number) && reads_as_header(top.fields);
    for (std::size_t i = 0; i < model.fields.size() && !has_header; ++i) {
      const auto is_numeric = [&](const Row& row) { return row.has_number_at(i); };
      has_header = !is_numeric(top) && std::ranges::all_of(edges, is_numeric);
    }
    if (has_header) {
      ++first_;
    } else {
      assume(fmt::format("line {} is an edge, and not a header", rows_[first_].place.number()));
    }
    take_unnamed(model);
    for (const Row& row : std::span(rows_).subspan(first_)) {
      if (!row.is_shaped_like(model)) continue;
      // As DIMACS's "e 1 2".
      const bool is_tagged = !layout_.has_header && row.has_number_at(1) && row.has_number_at(2);
      if (is_tagged || !is_name(row.fields[layout_.source]) ||
          !is_name(row.fields[layout_.destination])) {
        throw row.place.error(
            "expected two nodes and perhaps a weight; a header such as source,target would name "
            "the columns");
      }
    }
  }

  void take_shape(const Row& model) {
    layout_.separator = model.separator;
    layout_.field_count = model.fields.size();
    layout_.model_line = model.place.number();
  }

  void take_header(const EdgeColumns& columns, const Row& model) {
    take_shape(model);
    static_cast<EdgeColumns&>(layout_) = columns;
    layout_.has_header = true;
  }

  /// For a file whose header, if it has one, does not name both ends.
  void take_unnamed(const Row& model) {
    const Row* header = first_ > 0 ? &rows_[first_ - 1] : nullptr;
    if (header == nullptr || model.fields.size() < 2 || !header->may_head(model)) {
      return take_in_order(model, 0);
    }
    if (header->is_pandas_header()) {
      layout_.has_header = true;
      return take_in_order(model, 1);
    }
    auto columns = deduced_columns(header->fields, [&](std::size_t i) { return holds_values(i); });
    if (!columns) throw header->place.error(kUnclearHeader);
    const std::size_t last = header->fields.size() - 1;
    const bool ends_with_weight = last == std::max(columns->source, columns->destination) + 1 &&
                                  rows_[first_].has_value_at(last) &&
                                  !names_attribute(header->fields[last]);
    if (!columns->weight && ends_with_weight) columns->weight = last;
    take_header(*columns, header->is_shaped_like(model) ? model : *header);
  }

  void take_in_order(const Row& model, std::size_t source) {
    take_shape(model);
    const std::size_t count = model.fields.size();
    if (count < source + 2 || count > source + 3) {
      throw model.place.error(fmt::format(
          "expected a source, a destination and perhaps a weight, or a header that names them, "
          "not {} field{}",
          count, count == 1 ? "" : "s"));
    }
    layout_.source = source;
    layout_.destination = source + 1;
    if (count == source + 3) layout_.weight = source + 2;
  }

  /// Whether the column cannot be nodes: it has fractions, or numbers after two columns that
  /// share a name.
  bool holds_values(std::size_t column) const {
    const auto edges = std::span(rows_).subspan(first_);
    return std::ranges::any_of(edges, [&](const Row& row) {
      if (!row.has_value_at(column)) return false;
      const std::string_view field = row.fields[column];
      if (!parse_whole(field) && !std::ranges::all_of(field, is_digit)) return true;
      if (column < 2 || row.has_number_at(column - 1)) return false;
      return std::ranges::any_of(edges, [&](const Row& other) {
        return other.is_shaped_like(row) && other.fields[column - 2] == row.fields[column - 1];
      });
    });
  }

  /// Nodes are numbers if any edge is between two, so that a slip of the pen is no new node.
  void examine_edges() {
    bool has_numbers = false;
    for (Row& row : std::span(rows_).subspan(first_)) {
      split_fields(row.place.line(), layout_.separator, row.fields, layout_.field_count);
      if (row.fields.size() != layout_.field_count) continue;
      has_numbers |= row.has_number_at(layout_.source) && row.has_number_at(layout_.destination);
      for (const std::string_view end :
           {row.fields[layout_.source], row.fields[layout_.destination]}) {
        const bool is_past_64_bits =
            !end.empty() && std::ranges::all_of(end, is_digit) && !parse_whole(end);
        layout_.has_names |= is_past_64_bits;
      }
      layout_.has_decimal_comma |= layout_.separator != ',' && layout_.weight &&
                                   shows_decimal_comma(row.fields[*layout_.weight]);
    }
    layout_.has_names |= !has_numbers;
  }

  void assume(std::string what) { layout_.assumptions.push_back(std::move(what)); }

  std::vector<Row> rows_;
  std::size_t first_ = 0;  ///< the row of the first edge
  EdgeLayout layout_;
};

}  // namespace

EdgeLayout find_edge_layout(Lines& lines, std::string_view comment) {
  return Finder(lines).find(lines, comment);
}

}  // namespace backcheck::harness
