#include "files/lines.hpp"

#include <algorithm>

namespace backcheck::harness {

bool Lines::next() {
  while (!rest_.empty()) {
    take(std::ranges::find_if(rest_, [](char c) { return ends_line(c); }) - rest_.begin());
    if (line_.size() <= longest_ && trimmed(line_).empty()) continue;
    if (line_.find('\0') != std::string_view::npos) {
      throw error("this is not text in UTF-8, or in UTF-16 with a byte-order mark");
    }
    if (line_.size() > longest_) {
      throw error("the line is past the limit of " + std::to_string(longest_) + " bytes");
    }
    return true;
  }
  return false;
}

void Lines::put_back() {
  rest_ = {line_.begin(), rest_.end()};
  --number_;
}

InvalidArgument Lines::error(std::string_view problem) const {
  return file_error(("line " + std::to_string(number_) + ": ")
                        .append(problem)
                        .append(": '" + excerpt(trimmed(line_)) + "'"));
}

InvalidArgument Lines::file_error(std::string_view problem) const {
  return InvalidArgument(std::string(file_name_).append(": ").append(problem));
}

}  // namespace backcheck::harness
