#include "run/sanitizer.hpp"

#include <algorithm>
#include <fstream>

#include <fmt/format.h>
#include <unistd.h>

#include <backcheck/core/error.hpp>

namespace backcheck::harness {
namespace {

constexpr std::size_t kMostLines = 6;

/// A heading, and the indented lines below it.
using Entry = std::vector<std::string>;

/// Valgrind starts its lines with "==PID== ", and compute-sanitizer with "========= ".
std::vector<Entry> entries_of(std::istream& log) {
  std::vector<Entry> entries;
  for (std::string line; std::getline(log, line);) {
    const std::size_t blank = line.find(' ');
    if (!line.starts_with("==") || blank >= line.size() - 1) continue;
    if (line[blank + 1] != ' ') entries.emplace_back();
    if (!entries.empty()) entries.back().push_back(line.substr(blank + 1));
  }
  return entries;
}

bool starts_with_any(const std::string& text, std::initializer_list<const char*> starts) {
  return std::ranges::any_of(starts, [&](const char* start) { return text.starts_with(start); });
}

bool mentions(const Entry& entry, std::initializer_list<const char*> words) {
  return std::ranges::any_of(entry, [&](const std::string& line) {
    return std::ranges::any_of(words,
                               [&](const char* word) { return line.find(word) != line.npos; });
  });
}

bool is_harmless(const Entry& entry, bool expects_assertion) {
  const std::string& heading = entry.front();
  if (heading.starts_with("Program hit ")) {
    // NVIDIA's libraries try calls that may fail, to learn what the driver has.
    return mentions(entry, {"libcublas", "libcusparse", "libcudnn", "libnccl", "GetProcAddress"}) ||
           (expects_assertion &&
            mentions(entry, {"cudaErrorAssert", "CUDA_ERROR_ASSERT", "cudaErrorLaunchFailure"}));
  }
  if (heading.starts_with("Warp assert")) return expects_assertion;
  // The warnings are Valgrind's, about what it cannot follow.
  return starts_with_any(
      heading, {"COMPUTE-SANITIZER", "ERROR SUMMARY", "RACECHECK SUMMARY", "Thread ",
                "Warning: set address range", "Warning: noted but", "Warning: client switching",
                "Warning: ignored attempt", "Warning: invalid file descriptor"});
}

}  // namespace

const char* sanitizer_for(DeviceKind device) {
  return device == DeviceKind::cuda ? "compute-sanitizer" : "valgrind";
}

std::optional<Finding> first_report(std::istream& log, bool expects_assertion) {
  for (const Entry& entry : entries_of(log)) {
    if (is_harmless(entry, expects_assertion)) continue;
    std::string message = entry.front();
    if (starts_with_any(message, {"Internal Sanitizer", "Error: Device not supported",
                                  "Error: Failed to", "Unable to", "Valgrind: FATAL"})) {
      throw DeviceError("the sanitizer failed: " + message);
    }
    for (std::size_t i = 1; i < std::min(entry.size(), kMostLines); ++i) {
      // The stack goes on into our own frames.
      if (i > 1 && entry[i].find("backcheck::harness") != std::string::npos) break;
      message += "\n" + entry[i];
    }
    return Finding{kSanitizerCheck, message};
  }
  return std::nullopt;
}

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
    return {sanitizer_for(device), "--tool",      tool, "--target-processes", "all",
            "--log-file",          path_.string()};
  }
  // The padding in a worker's messages is never set.
  return {sanitizer_for(device), "--quiet", "--partial-loads-ok=no", "--undef-value-errors=no",
          "--log-file=" + path_.string()};
}

std::optional<Finding> SanitizerLog::finding(bool expects_assertion) const {
  std::ifstream log(path_);
  log.seekg(static_cast<std::streamoff>(start_));
  return first_report(log, expects_assertion);
}

void SanitizerLog::require_report(DeviceKind device, const std::string& tool) const {
  if (finding(false)) return;
  throw DeviceError(
      fmt::format("{} did not report a fault that was planted for its {}, so it is not watching",
                  sanitizer_for(device), tool));
}

}  // namespace backcheck::harness
