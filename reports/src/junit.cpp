#include <algorithm>

#include <fmt/format.h>

#include <backcheck/reports/render.hpp>

namespace backcheck::reports {
namespace {

// The file is declared Latin-1, in which every byte is a character: a name need not be UTF-8.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    switch (c) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      default: result += static_cast<unsigned char>(c) < ' ' && c != '\n' ? '?' : c;
    }
  }
  return result;
}

std::string render_case(const Verification& v) {
  std::string outcome;
  if (v.failure) {
    outcome = fmt::format(R"(<failure type="{}" message="{}">{}</failure>)",
                          escaped(v.failure->finding.check), escaped(v.failure->finding.message),
                          escaped(render(v)));
  } else if (v.verdict != Verdict::passed) {
    outcome = fmt::format(R"(<skipped message="{}: {}"/>)", name_of(v.verdict), escaped(v.reason));
  }
  return fmt::format(
      "  <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">{}</testcase>\n", escaped(v.op),
      escaped(v.implementation + (v.input.empty() ? "" : " " + v.input)), v.seconds, outcome);
}

}  // namespace

std::string render_junit(const Record& record) {
  const auto& all = record.verifications;
  const auto failures = std::ranges::count_if(all, is_wrong, &Verification::verdict);
  const auto passes = std::ranges::count(all, Verdict::passed, &Verification::verdict);
  std::string text = fmt::format(
      "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\n"
      "<testsuite name=\"backcheck\" tests=\"{}\" failures=\"{}\" skipped=\"{}\">\n",
      all.size(), failures, std::ssize(all) - failures - passes);
  for (const Verification& verification : all) text += render_case(verification);
  return text + "</testsuite>\n";
}

}  // namespace backcheck::reports
