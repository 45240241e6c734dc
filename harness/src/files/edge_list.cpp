// One edge a line: a source, a destination and perhaps a weight.
#include <algorithm>
#include <deque>
#include <ranges>
#include <unordered_map>

#include <fmt/format.h>

#include "files/edge_layout.hpp"
#include "files/entries.hpp"
#include "files/pattern_formats.hpp"

namespace backcheck::harness {
namespace {

/// Numbers names in the order in which they first appear.
class NodeNames {
 public:
  std::int64_t number_of(std::string_view name) {
    const auto found = numbers_.find(name);
    if (found != numbers_.end()) return found->second;
    const std::int64_t number = size();
    numbers_.emplace(names_.emplace_back(name), number);
    return number;
  }
  std::int64_t size() const { return std::ssize(names_); }

 private:
  std::deque<std::string> names_;
  std::unordered_map<std::string_view, std::int64_t> numbers_;
};

bool is_hashtag(std::string_view field) {
  return field.size() > 1 && field[0] == '#' && !is_blank(field[1]);
}

/// From the dictionary that NetworkX writes after an edge.
std::string_view weight_among(std::string_view attributes) {
  constexpr std::string_view kKey = "'weight':";
  const std::size_t key = attributes.find(kKey);
  if (key == std::string_view::npos) return attributes.ends_with('}') ? "1" : attributes;
  attributes.remove_prefix(key + kKey.size());
  return trimmed(attributes.substr(0, attributes.find_first_of(",}")));
}

/// Whether the first line is as likely to be "nodes edges" or "rows columns entries".
bool starts_with_sizes(const Pattern& graph, bool has_weights) {
  constexpr std::int64_t kTooManyForChance = 10;
  const std::int64_t others = graph.entries() - 1;
  if (others < kTooManyForChance) return false;
  if (has_weights ? graph.values[0] != static_cast<double>(others) : graph.col[0] != others) {
    return false;
  }
  return std::ranges::max(graph.row | std::views::drop(1)) <= graph.row[0] &&
         std::ranges::max(graph.col | std::views::drop(1)) <=
             (has_weights ? graph.col : graph.row)[0];
}

class Reader {
 public:
  Reader(TextFile& file, std::string_view comment)
      : file_(file), layout_(find_edge_layout(file.lines(), comment)) {}

  Pattern read() {
    Pattern graph{.format = "edge list", .assumptions = layout_.assumptions};
    read_entries(file_,
                 {kMostEntries, std::bind_front(&Reader::parse, this),
                  std::bind_front(&Reader::number_names, this)},
                 graph);
    if (!layout_.has_header && !layout_.has_names &&
        starts_with_sizes(graph, layout_.weight.has_value())) {
      throw file_.lines().file_error(
          fmt::format("line {}: this may give the sizes or be an edge; make it a comment, or put a "
                      "header such as source,target above it",
                      layout_.model_line));
    }
    describe_columns(graph.assumptions);
    if (layout_.has_names) {
      graph.rows = graph.cols = names_.size();
      graph.assumptions.emplace_back("nodes are names, numbered from 0 as they first appear");
    } else {
      number_nodes(graph);
    }
    return graph;
  }

 private:
  void describe_columns(std::vector<std::string>& assumptions) const {
    assumptions.push_back(fmt::format("each line is one directed edge, from column {} to column {}",
                                      layout_.source + 1, layout_.destination + 1));
    assumptions.push_back(
        layout_.weight ? fmt::format("column {} holds weights{}", *layout_.weight + 1,
                                     layout_.has_decimal_comma ? ", with decimal commas" : "")
                       : "every value is 1");
    if (layout_.field_count > used_fields()) assumptions.emplace_back("other columns are not read");
  }

  std::size_t used_fields() const { return layout_.weight ? 3 : 2; }

  void parse(Lines& lines, std::int64_t room, Batch& batch) const {
    const bool may_be_plain = !layout_.has_names && !layout_.has_decimal_comma &&
                              layout_.source == 0 && layout_.destination == 1 &&
                              layout_.field_count == used_fields();
    Fields fields;
    PlainLine edge{true, layout_.weight.has_value(), layout_.separator};
    while ((may_be_plain && lines.next_plain(edge)) || next_edge(lines, fields, edge, batch)) {
      if (++batch.stored > room) {
        throw lines.error(fmt::format("the edges are past the limit of {}", kMostEntries));
      }
      batch.entries.add(static_cast<std::int64_t>(edge.ids[0]),
                        static_cast<std::int64_t>(edge.ids[1]));
      if (edge.has_value) batch.entries.values.push_back(edge.value);
    }
  }

  /// The careful way to take a line.
  bool next_edge(Lines& lines, Fields& fields, PlainLine& edge, Batch& batch) const {
    do {
      if (!lines.next()) return false;
      split_fields(lines.line(), layout_.separator, fields, layout_.field_count);
      if (!is_comment(lines.line())) continue;
      if (layout_.has_names && fields.size() == layout_.field_count && is_hashtag(fields[0])) {
        throw lines.error("this may be a comment or an edge; add a blank after the #, or quotes");
      }
      fields.clear();
    } while (fields.empty());
    if (fields.size() != layout_.field_count) {
      throw lines.error(fmt::format("expected {} fields, as on line {}", layout_.field_count,
                                    layout_.model_line));
    }
    for (const int end : {0, 1}) {
      const std::string_view field = fields[end == 0 ? layout_.source : layout_.destination];
      if (layout_.has_names) {
        batch.names.push_back(name(lines, field));
      } else {
        edge.ids.at(end) = node(lines, field);
      }
    }
    edge.value = layout_.weight ? weight(lines, fields[*layout_.weight]) : 1;
    return true;
  }

  static std::string_view name(const Lines& lines, std::string_view field) {
    if (field.empty()) throw lines.error("a node's name is empty");
    if (std::ranges::count(field, '"') % 2 != 0) throw lines.error("a quote is not closed");
    return field;
  }

  static std::uint64_t node(const Lines& lines, std::string_view field) {
    if (const auto id = parse_whole(field)) return *id;
    throw lines.error(
        fmt::format("expected a node's number, whole and from 0 to 2^64 - 1, got '{}' (the header "
                    "source_name,target_name makes every node a name)",
                    excerpt(field)));
  }

  double weight(const Lines& lines, std::string_view field) const {
    std::string with_point;
    if (field.starts_with('{')) {
      field = weight_among(field);
    } else if (layout_.has_decimal_comma) {
      if (field.find('.') != std::string_view::npos) {
        throw lines.error("the weight has a point, where others have a decimal comma");
      }
      with_point = field;
      std::ranges::replace(with_point, ',', '.');
      field = with_point;
    }
    if (const auto value = parse_real(field)) return *value;
    throw lines.error(fmt::format("expected a weight such as 3 or 2.5, got '{}'", excerpt(field)));
  }

  void number_names(Batch& batch) {
    for (std::size_t k = 0; 2 * k < batch.names.size(); ++k) {
      batch.entries.row[k] = names_.number_of(batch.names[2 * k]);
      batch.entries.col[k] = names_.number_of(batch.names[2 * k + 1]);
    }
  }

  TextFile& file_;
  EdgeLayout layout_;
  NodeNames names_;
};

}  // namespace

Pattern read_edge_list(TextFile& file, std::string_view comment) {
  return Reader(file, comment).read();
}

}  // namespace backcheck::harness
