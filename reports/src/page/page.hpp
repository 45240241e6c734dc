// What a report says, apart from how it looks. All its strings are plain text.
#pragma once

#include <backcheck/reports/report.hpp>

namespace backcheck::reports {

struct Cell {
  std::string text;
  std::string tone{};    ///< "good", "bad", "open" or "quiet"
  std::string anchor{};  ///< that it links to
};

struct Table {
  std::string title;
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows{};
};

struct Line {
  std::string name;
  std::vector<std::optional<double>> y{};
  std::vector<double> x{};            ///< where the chart has no labels
  std::vector<std::string> labels{};  ///< of single points
  bool is_guide = false;              ///< a peer or a limit, drawn in the background
};

struct Chart {
  /// "bars" and "columns" have labels; "curves" and "points" are log-log; "trend" is over the runs.
  std::string kind;
  std::string title;
  std::string x_title;
  std::string y_title;
  std::vector<std::string> labels{};
  std::vector<Line> lines{};

  Line& line(const std::string& name);
};

/// A section shows one view at a time, such as one operator's.
struct View {
  std::string name;
  std::vector<Chart> charts{};
  std::vector<Table> tables{};
};

struct Section {
  std::string id;
  std::string title;
  std::vector<std::string> paragraphs{};
  std::vector<View> views{};

  View& view(const std::string& name);
};

struct Page {
  Cell headline;
  std::vector<std::pair<std::string, std::string>> facts;
  std::vector<Section> sections;
  std::vector<Verification> failures;  ///< each is at the anchor "failure-" and its index
};

Page make_page(const Findings& findings);

Cell verdict_cell(Verdict verdict);
Section speed_section(const Findings& findings);
Section roofline_section(const Record& record);
Section trends_section(const Findings& findings);
Section accuracy_section(const Record& record);

}  // namespace backcheck::reports
