#include <algorithm>
#include <cstdlib>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/saving.hpp>
#include <backcheck/harness/verify.hpp>

namespace backcheck::harness {
namespace {

std::string shell_quoted(const std::string& word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:";
  if (word.find_first_not_of(kPlain) == std::string::npos) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return quoted + "'";
}

std::string as_file_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '_'; }, '_');
  return name;
}

}  // namespace

std::string save_case(const std::filesystem::path& folder, const Operator& op,
                      const Implementation& implementation, const Case& c) {
  const auto digest = Draw(c.check_seed, describe(op, c)).bits() >> 32;
  const auto path = folder / fmt::format("{}-{}-{:08x}.npz", as_file_name(op.name),
                                         as_file_name(implementation.name), digest);
  std::filesystem::create_directories(folder);
  write_case(path, {&op, c, implementation.name});
  return path.string();
}

std::string command_for(const Implementation& implementation, std::vector<std::string> words) {
  const Hosting& hosting = implementation.hosting;
  if (hosting.in_process && hosting.flags.empty()) return "";
  words.insert(words.end(), hosting.flags.begin(), hosting.flags.end());
  // A fresh shell would not find the modules that this one's setting found.
  const char* modules = std::getenv("PYTHONPATH");
  if (modules != nullptr && std::ranges::count(hosting.flags, "--python") > 0)
    words.insert(words.begin(), {"env", std::string("PYTHONPATH=") + modules});
  std::ranges::transform(words, words.begin(), shell_quoted);
  return fmt::format("{}", fmt::join(words, " "));
}

std::string replay_command(const std::string& program, const Implementation& implementation,
                           const std::string& case_file, const WorkerOptions& workers) {
  std::string command = command_for(implementation, {program, "replay", case_file});
  if (command.empty() || workers.sanitizer.empty()) return command;
  return command + (workers.sanitizer == "memcheck" ? " --sanitize"
                                                    : " --sanitize-with " + workers.sanitizer);
}

}  // namespace backcheck::harness
