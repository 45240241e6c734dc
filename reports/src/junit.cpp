// A CI server shows skipped tests as a pass, so nothing that stands against one is skipped here.
#include <algorithm>

#include <fmt/format.h>

#include <backcheck/reports/outcomes.hpp>
#include <backcheck/reports/render.hpp>

#include "archive.hpp"

namespace backcheck::reports {
namespace {

enum class Mark : std::uint8_t { none, failure, error, skipped };

struct Test {
  std::string group;
  std::string name;
  Mark mark = Mark::none;
  std::string type{};
  std::string message{};
  std::string report{};
  double seconds = 0;
};

std::string escaped(std::string_view bytes) {
  std::string result;
  for (const char c : as_utf8(bytes)) {
    switch (c) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\t': result += "&#9;"; break;
      default: result += static_cast<unsigned char>(c) < ' ' && c != '\n' ? '?' : c;
    }
    // XML forbids these two as it does control characters.
    if (result.ends_with("\uFFFE") || result.ends_with("\uFFFF")) {
      result.replace(result.size() - 3, 3, "?");
    }
  }
  return result;
}

std::string report_of(const Verification& v) {
  if (v.dtypes.empty() && !v.failure) return v.verdict == Verdict::passed ? v.reason : "";
  const Tally total = v.total();
  if (total.unsupported == 0) return render(v);
  return fmt::format("{}  cases: {} judged, {} declined\n", render(v), total.cases,
                     total.unsupported);
}

Test test_of(const Verification& v) {
  const std::string verdict(name_of(v.verdict));
  return {.group = v.op,
          .name = v.implementation + (v.input.empty() ? "" : " " + v.input),
          .mark = is_wrong(v.verdict)            ? Mark::failure
                  : is_open(v.verdict)           ? Mark::error
                  : v.verdict == Verdict::passed ? Mark::none
                                                 : Mark::skipped,
          .type = v.failure ? v.failure->finding.check : verdict,
          .message = v.failure ? v.failure->finding.message
                               : verdict + (v.reason.empty() ? "" : ": " + v.reason),
          .report = report_of(v),
          .seconds = v.seconds};
}

std::vector<Test> tests_of(const Record& record, const Comparison& comparison) {
  std::vector<Test> tests;
  std::ranges::transform(outcomes_of(record), std::back_inserter(tests), test_of);
  for (const Change& change : comparison.changes) {
    const Mark mark = change.shift == Shift::lost ? Mark::failure : Mark::none;
    tests.push_back(
        {"comparison", change.name, mark, "regression", describe(change), describe(change)});
  }
  for (const std::string& gap : gaps_of(record)) {
    tests.push_back({"run", gap, Mark::failure, "incomplete", gap, gap});
  }
  return tests;
}

std::string body_of(const Test& test) {
  const std::string message = escaped(test.message);
  const std::string report = escaped(test.report);
  if (test.mark == Mark::failure || test.mark == Mark::error) {
    return fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)",
                       test.mark == Mark::error ? "error" : "failure", escaped(test.type), message,
                       report);
  }
  return (test.mark == Mark::skipped ? "<skipped message=\"" + message + "\"/>" : "") +
         (report.empty() ? "" : "<system-out>" + report + "</system-out>");
}

}  // namespace

std::string render_junit(const Record& record, const Comparison& comparison) {
  const std::vector<Test> tests = tests_of(record, comparison);
  const auto count = [&](Mark mark) { return std::ranges::count(tests, mark, &Test::mark); };
  // In each test's name too, or a server that gathers the shards' files takes them for reruns.
  const auto [index, shards] = record.shard;
  const std::string shard = shards > 1 ? fmt::format(", shard {} of {}", index, shards) : "";
  std::string text = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<testsuite name=\"backcheck{}\" tests=\"{}\" failures=\"{}\" skipped=\"{}\" "
      "errors=\"{}\">\n",
      shard, tests.size(), count(Mark::failure), count(Mark::skipped), count(Mark::error));
  if (shards > 1) {
    text += fmt::format("  <properties><property name=\"shard\" value=\"{}/{}\"/></properties>\n",
                        index, shards);
  }
  for (const Test& test : tests) {
    text +=
        fmt::format("  <testcase classname=\"{}\" name=\"{}{}\" time=\"{:.3f}\">{}</testcase>\n",
                    escaped(test.group), escaped(test.name), shard, test.seconds, body_of(test));
  }
  return text + "</testsuite>\n";
}

}  // namespace backcheck::reports
