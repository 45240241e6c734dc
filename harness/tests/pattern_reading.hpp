#pragma once

#include <backcheck/core/error.hpp>
#include <backcheck/harness/pattern.hpp>
#include <backcheck/testing/files.hpp>

namespace backcheck::harness {

/// The sizes, entries and, if asked for, assumptions of a file as text, or its refusal.
inline std::string reading(std::string_view contents, const std::string& name = "graph.txt",
                           bool with_assumptions = false) {
  const testing::ScratchFolder folder;
  try {
    const Pattern p = read_pattern(folder.write(name, contents));
    std::ostringstream text;
    text << p.rows << "x" << p.cols;
    for (std::int64_t k = 0; k < p.entries(); ++k) {
      text << " " << p.row[k] << "," << p.col[k] << "=" << p.value(k);
    }
    for (const std::string& assumption : p.assumptions) {
      if (with_assumptions) text << "\n" << assumption;
    }
    return text.str();
  } catch (const InvalidArgument& error) {
    return error.what();
  }
}

}  // namespace backcheck::harness
