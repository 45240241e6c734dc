#include <array>
#include <cstdio>
#include <ctime>
#include <fstream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <backcheck/reports/provenance.hpp>

/// Written by reports/cmake/commit.cmake in each build.
extern "C" const char* const backcheck_built_from;
/// Null in a build without CUDA.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] int cublasGetProperty(int part, int* value);
extern "C" [[gnu::weak]] int cusparseGetProperty(int part, int* value);
// NOLINTEND(readability-identifier-naming)

namespace backcheck::reports {
namespace {

std::string now_in_utc() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

std::string commit_of_checkout() {
  if (const char* given = std::getenv("BACKCHECK_COMMIT")) return given;
  const char* command = "git describe --always --dirty --abbrev=40 --exclude='*' 2>/dev/null";
  std::FILE* git = popen(command, "re");  // NOLINT(bugprone-command-processor): it is fixed
  if (git == nullptr) return "";
  std::array<char, 128> line{};
  const std::string commit(line.data(), std::fread(line.data(), 1, line.size(), git));
  return pclose(git) == 0 ? commit.substr(0, commit.find('\n')) : "";
}

std::vector<std::string> pieces_of(const char* file, char separator) {
  std::ifstream stream(file);
  std::vector<std::string> pieces;
  for (std::string piece; std::getline(stream, piece, separator);) pieces.push_back(piece);
  return pieces;
}

std::string cpu_model() {
  for (const std::string& line : pieces_of("/proc/cpuinfo", '\n')) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "";
}

/// Asks the copy that is loaded, which need not be the one that we were built against.
void add_nvidia_library(Machine& machine, const char* name, int (*get)(int, int*)) {
  if (get == nullptr || machine.card.empty()) return;
  std::array<int, 3> version{};
  try {
    for (int part = 0; part < std::ssize(version); ++part) {
      if (get(part, &version.at(part)) != 0) return;
    }
  } catch (const std::runtime_error&) {
    return;  // it is not installed, and a kernel that needs it says so
  }
  machine.libraries[name] = fmt::to_string(fmt::join(version, "."));
}

void add_libraries(Machine& machine) {
  machine.libraries["compiler"] = BACKCHECK_COMPILER;
  machine.libraries["Eigen"] = BACKCHECK_EIGEN_VERSION;
  add_nvidia_library(machine, "cuBLAS", cublasGetProperty);
  add_nvidia_library(machine, "cuSPARSE", cusparseGetProperty);
  for (const std::string& version : pieces_of("/sys/module/nvidia/version", '\n')) {
    machine.libraries["NVIDIA driver"] = version;
  }
}

void add_environment(Machine& machine) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    if (variable.starts_with("NVIDIA_TF32_OVERRIDE=") || variable.starts_with("CUBLAS_EMULAT")) {
      const std::size_t equals = variable.find('=');
      machine.environment[variable.substr(0, equals)] = variable.substr(equals + 1);
    }
  }
}

}  // namespace

void stamp(Record& record) {
  record.time = now_in_utc();
  record.commit = commit_of_checkout();
  record.command = pieces_of("/proc/self/cmdline", '\0');
  record.machine.backcheck_commit = backcheck_built_from;
  record.machine.cpu = cpu_model();
  add_libraries(record.machine);
  add_environment(record.machine);
}

}  // namespace backcheck::reports
