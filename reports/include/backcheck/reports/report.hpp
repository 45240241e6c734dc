// One run, in the light of those before it, as a document.
#pragma once

#include <backcheck/reports/compare.hpp>

namespace backcheck::reports {

struct Findings {
  Record record;
  std::vector<Outline> runs;  ///< oldest first; the last is the record's
  Comparison comparison;
};

/// One file that needs no network.
std::string render_html(const Findings& findings);
std::string render_markdown(const Findings& findings);
std::string render_csv(const Findings& findings);

}  // namespace backcheck::reports
