// Fills reports/templates from a page.
#include <algorithm>
#include <cctype>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <mustache.hpp>

#include <backcheck/reports/names.hpp>
#include <backcheck/reports/render.hpp>

#include "archive.hpp"
#include "page/page.hpp"

/// The files that reports/CMakeLists.txt embeds.
extern "C" const char *const backcheck_html,
    *const backcheck_markdown, *const backcheck_css, *const backcheck_script,
                                                         *const backcheck_chart_js,
                                                             *const backcheck_chart_js_licence;

namespace backcheck::reports {

struct ChartData {
  std::vector<std::string> runs;
  std::vector<std::string> commits;
  std::vector<Chart> charts;
};

static void fields(Archive& field, Line& l) {
  field("name", l.name);
  field("x", l.x);
  field("y", l.y);
  field("labels", l.labels);
  field("isGuide", l.is_guide);
}

static void fields(Archive& field, Chart& c) {
  field("kind", c.kind);
  field("xTitle", c.x_title);
  field("yTitle", c.y_title);
  field("labels", c.labels);
  field("lines", c.lines);
}

static void fields(Archive& field, ChartData& d) {
  field("runs", d.runs);
  field("commits", d.commits);
  field("charts", d.charts);
}

namespace {

using Data = kainjow::mustache::data;
using Object = kainjow::mustache::object;

Data list_of(auto& items, const auto& make) {
  Data list(Data::type::list);
  for (auto& item : items) list.push_back(make(item));
  return list;
}

/// An empty string would open a template's section.
Data if_any(const std::string& text) { return text.empty() ? Data(false) : Data(text); }

/// As a block of code, in which Markdown reads nothing.
std::string indented(const std::string& text) {
  std::string block = "    ";
  for (const char c : text) block += c == '\n' || c == '\r' ? "\n    " : std::string(1, c);
  return block;
}

std::string markdown_text(const std::string& text) {
  const auto is_word = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '<' || c == '>' || c == '&') {
      result += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
      continue;
    }
    const bool is_markup = std::string_view("\\`*[]|#~$@").find(c) != std::string_view::npos ||
                           (c == '_' && !(is_word(i - 1) && is_word(i + 1))) ||
                           (i == 0 && (c == '-' || c == '+') && !is_word(1)) ||
                           text.compare(i, 3, "://") == 0;
    if (is_markup) result += '\\';
    result += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  }
  return result;
}

Data cell_data(const Cell& cell) {
  return Object{{"text", cell.text}, {"tone", if_any(cell.tone)}, {"anchor", if_any(cell.anchor)}};
}

Data table_data(const Table& table) {
  return Object{{"title", if_any(table.title)},
                {"columns", list_of(table.columns, [](const std::string& c) { return Data(c); })},
                {"rows", list_of(table.rows, [](const auto& row) {
                   return Data("cells", list_of(row, cell_data));
                 })}};
}

/// A large matrix is drawn coarsely, so that one mark still shows.
Data picture_data(const Picture& picture) {
  constexpr std::int64_t kMostCells = 96;
  constexpr std::int64_t kPixels = 3 * kMostCells;
  const std::int64_t rows = std::clamp<std::int64_t>(picture.rows, 1, kMostCells);
  const std::int64_t cols = std::clamp<std::int64_t>(picture.cols, 1, kMostCells);
  const auto cell = [](std::int64_t at, std::int64_t size, std::int64_t cells) {
    return std::min(cells - 1,
                    static_cast<std::int64_t>(static_cast<double>(at) * static_cast<double>(cells) /
                                              static_cast<double>(size)));
  };
  std::set<std::string> squares;
  for (const auto& [row, col] : picture.marks) {
    if (row < 0 || row >= picture.rows || col < 0 || col >= picture.cols) continue;
    squares.insert(fmt::format("M{} {}h1v1h-1z", cell(col, picture.cols, cols),
                               cell(row, picture.rows, rows)));
  }
  const std::int64_t side = std::min<std::int64_t>(24, kPixels / std::max(rows, cols));
  return Object{{"caption", fmt::format("{} ({} by {})", picture.title, with_commas(picture.rows),
                                        with_commas(picture.cols))},
                {"box", fmt::format("0 0 {} {}", cols, rows)},
                {"width", std::to_string(std::max<std::int64_t>(24, cols * side))},
                {"height", std::to_string(std::max<std::int64_t>(24, rows * side))},
                {"path", fmt::to_string(fmt::join(squares, ""))}};
}

Data failure_data(const Verification& v, int index) {
  const Failure failure = v.failure.value_or(Failure{});
  std::vector<std::string> remarks = failure.diagnosis;
  if (!failure.conditions.empty()) {
    remarks.push_back(
        fmt::format("The failing cases share: {}", fmt::join(failure.conditions, "; ")));
  }
  Data blocks(Data::type::list);
  const auto add_block = [&](const std::string& label, const std::string& text) {
    if (!text.empty())
      blocks.push_back(Object{{"label", label}, {"code", text}, {"indented", indented(text)}});
  };
  add_block("Finding, from " + failure.origin, render(failure.finding));
  add_block(fmt::format("Smallest case, after {} steps of shrinking", failure.shrink_steps),
            failure.smallest_case);
  return Object{{"index", std::to_string(index)},
                {"name", name_of(v)},
                {"verdict", std::string(name_of(v.verdict))},
                {"blocks", blocks},
                {"remarks", list_of(remarks, [](const std::string& r) { return Data(r); })},
                {"pictures", list_of(failure.pictures, picture_data)},
                {"replay", if_any(failure.replay_command)},
                {"indented_replay", indented(failure.replay_command)}};
}

/// Moves the page's charts to `charts`, where the script finds each by its index.
Data page_data(Page page, std::vector<Chart>& charts) {
  const auto chart_data = [&](Chart& chart) -> Data {
    charts.push_back(std::move(chart));
    return Object{{"index", std::to_string(charts.size() - 1)},
                  {"title", charts.back().title},
                  {"kind", charts.back().kind}};
  };
  const auto view_data = [&](View& view) -> Data {
    std::erase_if(view.charts, [](const Chart& chart) { return chart.lines.empty(); });
    std::erase_if(view.tables, [](const Table& table) { return table.rows.empty(); });
    return Object{{"name", if_any(view.name)},
                  {"has_tables", !view.tables.empty()},
                  {"charts", list_of(view.charts, chart_data)},
                  {"tables", list_of(view.tables, table_data)}};
  };
  const auto section_data = [&](Section& section) -> Data {
    return Object{
        {"id", section.id},
        {"title", section.title},
        {"is_only_charts", !section.views.empty() && section.views.front().tables.empty()},
        {"is_first", &section == &page.sections.front()},
        {"paragraphs", list_of(section.paragraphs, [](const std::string& p) { return Data(p); })},
        {"views", list_of(section.views, view_data)}};
  };
  int failures = 0;
  return Object{{"headline", cell_data(page.headline)},
                {"facts", list_of(page.facts,
                                  [](const auto& fact) -> Data {
                                    return Object{{"key", fact.first}, {"value", fact.second}};
                                  })},
                {"sections", list_of(page.sections, section_data)},
                {"has_failures", !page.failures.empty()},
                {"failures", list_of(page.failures, [&](const Verification& v) {
                   return failure_data(v, failures++);
                 })}};
}

/// No name inside can then end the script element.
std::string without_tags(const std::string& json) {
  std::string result;
  for (const char c : json) c == '<' ? result += "\\u003c" : result += c;
  return result;
}

}  // namespace

std::string render_html(const Findings& findings) {
  ChartData charts;
  for (const Outline& run : findings.runs) {
    charts.runs.push_back(run.time.empty() ? run.name : run.time);
    charts.commits.push_back(run.commit);
  }
  Data data = page_data(make_page(findings), charts.charts);
  data.set("chart_data", without_tags(write_json(charts, Layout::compact)));
  data.set("css", backcheck_css);
  data.set("script", backcheck_script);
  data.set("chart_js", backcheck_chart_js);
  data.set("chart_js_licence", backcheck_chart_js_licence);
  return kainjow::mustache::mustache(backcheck_html).render(data);
}

std::string render_markdown(const Findings& findings) {
  std::vector<Chart> unused;
  kainjow::mustache::mustache document(backcheck_markdown);
  document.set_custom_escape(markdown_text);
  return document.render(page_data(make_page(findings), unused));
}

}  // namespace backcheck::reports
