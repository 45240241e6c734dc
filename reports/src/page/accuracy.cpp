#include <algorithm>
#include <numeric>

#include <backcheck/reports/names.hpp>

#include "figures.hpp"
#include "page/page.hpp"

namespace backcheck::reports {
namespace {

std::vector<std::string> bin_labels() {
  std::vector<std::string> labels;
  labels.reserve(kUlpEdges.size() + 1);
  for (const double edge : kUlpEdges) labels.push_back((edge > 0 ? "≤" : "") + figure(edge));
  labels.emplace_back("more");
  return labels;
}

Chart& chart_like(View& view, const Chart& blank) {
  const auto found = std::ranges::find(view.charts, blank.title, &Chart::title);
  return found != view.charts.end() ? *found : view.charts.emplace_back(blank);
}

void add_charts(View& view, const Audit& audit, const std::string& label) {
  const double total = std::accumulate(audit.histogram.begin(), audit.histogram.end(), 0.0);
  if (total > 0) {
    Line& line = chart_like(view, {"columns", audit.dtype + ": errors", "ULPs", "% of elements",
                                   bin_labels()})
                     .line(label);
    line.is_guide = audit.is_baseline;
    for (const std::int64_t count : audit.histogram) {
      line.y.emplace_back(rounded(100 * static_cast<double>(count) / total, 4));
    }
  }
  for (const Growth& growth : audit.growth) {
    Line& line = chart_like(view, {"curves", audit.dtype + ": growth with the length of the sum",
                                   "terms", "99th percentile, ULPs"})
                     .line(label + ", " + growth.output);
    line.is_guide = audit.is_baseline;
    for (const GrowthPoint& point : growth.points) {
      line.x.push_back(static_cast<double>(point.terms));
      line.y.emplace_back(rounded(point.errors.ulps.p99, 4));
    }
  }
}

std::vector<Cell> row_of(const Audit& audit, const std::string& label) {
  const Errors& e = audit.errors;
  std::vector<Cell> row{
      {audit.dtype}, {label, audit.is_baseline ? "quiet" : ""}, verdict_cell(audit.verdict)};
  for (const double value :
       {e.ulps.median, e.ulps.p99, e.ulps.worst, e.share_of_bound.worst, e.bias_ulps}) {
    row.push_back({e.elements > 0 ? figure(value) : ""});
  }
  const auto& baseline = audit.baseline;
  row.push_back(baseline ? Cell{figure(baseline->ratio) + "x " + baseline->baseline,
                                baseline->is_on_target ? "" : "open"}
                         : Cell{});
  std::string notes = audit.reason;
  for (const Trait& trait : audit.arithmetic) {
    if (!audit.reason.empty()) break;
    notes += (notes.empty() ? "" : "; ") + trait.name + ": " + trait.inferred;
  }
  row.push_back({notes});
  return row;
}

}  // namespace

Section accuracy_section(const Record& record) {
  Section section{"accuracy", "Error histograms and growth"};
  section.paragraphs = {record.audits.empty()
                            ? "This run has no audit."
                            : "Errors against the wide reference, in ULPs of the output's type."};
  for (const Audit& audit : record.audits) {
    View& view = section.view(audit.op);
    if (view.tables.empty()) {
      view.tables = {
          {"",
           {"type", "implementation", "verdict", "median", "99%", "worst", "worst over bound",
            "bias", "99% over baseline", "arithmetic seen, or reason"}}};
    }
    const std::string label =
        with_input(audit.implementation, audit.input) + (audit.is_baseline ? " (baseline)" : "");
    view.tables.front().rows.push_back(row_of(audit, label));
    add_charts(view, audit, label);
  }
  return section;
}

}  // namespace backcheck::reports
