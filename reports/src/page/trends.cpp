#include <algorithm>
#include <set>

#include <backcheck/reports/names.hpp>

#include "figures.hpp"
#include "page/page.hpp"

namespace backcheck::reports {
namespace {

constexpr std::size_t kRunsListed = 14;
constexpr std::size_t kLossesDrawn = 12;

using Runs = std::vector<Outline>;

/// Null if the run did not time the workload on the same device as the last run.
const Race* race_in(const Outline& run, const Runs& runs, const std::string& workload) {
  const auto race = run.workloads.find(workload);
  return race != run.workloads.end() && run.device == runs.back().device ? &race->second : nullptr;
}

Chart time_chart(const Runs& runs, const std::string& workload) {
  Chart chart{"trend", workload, "", "us"};
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const Race* race = race_in(runs[i], runs, workload);
    if (race == nullptr) continue;
    for (const auto* side : {&race->ours, &race->peers}) {
      for (const auto& [name, time] : *side) {
        Line& line = chart.line(name);
        line.is_guide = side == &race->peers;
        line.y.resize(runs.size());
        line.y[i] = time.value;
      }
    }
  }
  return chart;
}

void add_errors(Chart& chart, const Runs& runs, const std::string& row, const std::string& label) {
  Line& line = chart.line(label);
  line.y.resize(runs.size());
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const auto ulps = runs[i].p99_ulps.find(row);
    if (ulps != runs[i].p99_ulps.end() && runs[i].audit_seed == runs.back().audit_seed)
      line.y[i] = ulps->second;
  }
}

Chart error_chart(const std::string& title) {
  return {"trend", title, "", "99th percentile, ULPs"};
}

/// Each run's times over the last run's, in geometric mean.
Chart overall_chart(const Runs& runs) {
  Chart chart{"trend", "All our times, over those of the last run", "", "geometric mean"};
  if (runs.back().workloads.empty()) return chart;
  Line& line = chart.line("time");
  for (const Outline& run : runs) {
    double sum = 0;
    int count = 0;
    for (const auto& [workload, last] : runs.back().workloads) {
      const Race* race = race_in(run, runs, workload);
      for (const auto& [name, time] : last.ours) {
        if (race == nullptr || !race->ours.contains(name)) continue;
        sum += std::log(race->ours.at(name).value / time.value);
        ++count;
      }
    }
    line.y.push_back(count > 0 ? std::optional(rounded(std::exp(sum / count), 4)) : std::nullopt);
  }
  return chart;
}

Table latest_runs(const Runs& runs) {
  Table table{"The latest runs", {"run", "commit", "device", "passed", "failed", "gaps"}};
  for (auto run = runs.rbegin(); run != runs.rend() && table.rows.size() < kRunsListed; ++run) {
    table.rows.push_back({{run->name},
                          {run->commit.substr(0, 12)},
                          {run->device},
                          {with_commas(run->passed)},
                          {with_commas(run->wrong), run->wrong > 0 ? "bad" : ""},
                          {with_commas(run->gaps), run->gaps > 0 ? "open" : ""}});
  }
  return table;
}

View overview(const Findings& findings) {
  const Runs& runs = findings.runs;
  View view{"overview", {overall_chart(runs)}, {latest_runs(runs)}};
  Chart& failures = view.charts.emplace_back(Chart{"trend", "Wrong results", "", "count"});
  for (const Outline& run : runs)
    failures.line("failed").y.emplace_back(static_cast<double>(run.wrong));
  std::set<std::string> drawn;
  for (const Change& change : findings.comparison.changes) {
    if (change.shift != Shift::lost || drawn.size() == kLossesDrawn) continue;
    if (change.quantity == Quantity::accuracy) {
      drawn.insert(change.name);
      add_errors(view.charts.emplace_back(error_chart(change.name)), runs, change.name, "error");
    } else if (drawn.insert(change.workload).second) {
      view.charts.push_back(time_chart(runs, change.workload));
    }
  }
  return view;
}

}  // namespace

Section trends_section(const Findings& findings) {
  const Runs& runs = findings.runs;
  Section section{"trends", "Trends"};
  if (runs.size() == 1) {
    section.paragraphs = {"There are no earlier runs."};
    return section;
  }
  section.paragraphs = {"Over " + with_commas(std::ssize(runs)) +
                        " runs. A time is the lower quartile of its samples, and only those from " +
                        runs.back().device + " are drawn. Click a peer in a legend to show it."};
  section.views.push_back(overview(findings));
  for (const Measurement& m : findings.record.measurements) {
    section.view(m.op).charts.push_back(time_chart(runs, name_of(m)));
  }
  for (const Audit& audit : findings.record.audits) {
    if (!runs.back().p99_ulps.contains(name_of(audit))) continue;
    std::vector<Chart>& charts = section.view(audit.op).charts;
    const std::string title = audit.op + "/" + audit.dtype + ": error";
    auto chart = std::ranges::find(charts, title, &Chart::title);
    if (chart == charts.end()) chart = charts.insert(chart, error_chart(title));
    add_errors(*chart, runs, name_of(audit), with_input(audit.implementation, audit.input));
  }
  return section;
}

}  // namespace backcheck::reports
