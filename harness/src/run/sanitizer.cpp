#include "run/sanitizer.hpp"

#include <algorithm>
#include <fstream>

#include <unistd.h>

#include <backcheck/core/error.hpp>

namespace backcheck::harness {
namespace {

constexpr int kMostLines = 6;

/// Valgrind starts its lines with "==PID== ", and compute-sanitizer with "========= ".
std::string_view without_prefix(std::string_view line) {
  return line.substr(std::min(line.find(' '), line.size() - 1) + 1);
}

/// Both tools also write banners, summaries and notes of their own.
bool starts_a_report(std::string_view text) {
  const auto starts = {"Invalid ",    "Misaligned ",   "Mismatched free", "Uninitialized ",
                       "Error: Race", "Barrier error", "Out-of-range ",   "Stack overflow"};
  return std::ranges::any_of(starts, [&](const char* start) { return text.starts_with(start); });
}

}  // namespace

bool is_under_sanitizer(const WorkerOptions& options) {
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (std::string_view(*variable).starts_with("NV_SANITIZER_INJECTION")) return true;
  }
  return !options.sanitizer.empty();
}

SanitizerLog::SanitizerLog() {
  std::string name = std::filesystem::temp_directory_path() / "backcheck-sanitizer-XXXXXX";
  const int descriptor = ::mkstemp(name.data());
  if (descriptor < 0) throw DeviceError("cannot make the sanitizer's log " + name);
  ::close(descriptor);
  path_ = name;
}

SanitizerLog::~SanitizerLog() { ::unlink(path_.c_str()); }

std::vector<std::string> SanitizerLog::command(DeviceKind device, const std::string& tool) const {
  if (device == DeviceKind::cuda) {
    // Libraries call CUDA in ways that fail on purpose.
    return {"compute-sanitizer",   "--tool", tool,         "--target-processes", "all",
            "--report-api-errors", "no",     "--log-file", path_.string()};
  }
  // The padding in a worker's messages is never set.
  return {"valgrind", "--quiet", "--partial-loads-ok=no", "--undef-value-errors=no",
          "--log-file=" + path_.string()};
}

std::optional<Finding> SanitizerLog::finding() const {
  std::ifstream log(path_);
  std::string message;
  int lines = 0;
  for (std::string line; lines < kMostLines && std::getline(log, line);) {
    const std::string_view text = without_prefix(line);
    if (lines == 0 && !starts_a_report(text)) continue;
    // The stack goes on into our own frames.
    if (text.empty() || (lines > 1 && text.find("backcheck::harness") != text.npos)) break;
    message.append(lines++ == 0 ? "" : "\n").append(text);
  }
  return lines == 0 ? std::nullopt : std::optional(Finding{kSanitizerCheck, message});
}

}  // namespace backcheck::harness
