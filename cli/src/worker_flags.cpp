#include "worker_flags.hpp"

#include <charconv>

#include <backcheck/core/detail/checks.hpp>

#include "interrupts.hpp"

namespace backcheck::cli {
namespace {

double parse_amount(std::string_view flag, std::string_view text, std::string_view expected,
                    const harness::ByName<double>& units) {
  double amount = 0;
  const char* end = std::from_chars(text.begin(), text.end(), amount).ptr;
  const auto unit = units.find(detail::lower_case(std::string_view(end, text.end())));
  if (!(amount > 0 && amount < 1e6) || unit == units.end()) {
    throw InvalidArgument(flag, expected, "'" + std::string(text) + "'");
  }
  return amount * unit->second;
}

}  // namespace

std::chrono::duration<double> parse_time(std::string_view flag, std::string_view text) {
  return std::chrono::duration<double>(
      parse_amount(flag, text, "a duration such as 30s, 5m or 2h",
                   {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}}));
}

void WorkerFlags::declare(Flags& flags) {
  flags.text({"--case-time", "T", "A call that takes longer is a hang: 60s, or 5m in Python"},
             case_time);
  flags.text({"--case-memory", "SIZE", "What a call on the CPU may allocate"}, case_memory);
  flags.toggle("--sanitize", sanitize,
               "Run kernels under compute-sanitizer, or Valgrind on the CPU");
  flags.text({"--sanitize-with", "TOOL", "The same, with racecheck, initcheck or synccheck"},
             sanitize_with);
}

harness::WorkerOptions WorkerFlags::options(const Selection& selection) const {
  const std::vector<std::string_view> tools{"memcheck", "racecheck", "initcheck", "synccheck"};
  std::string tool = sanitize ? "memcheck" : "";
  if (!sanitize_with.empty())
    tool = tools[detail::find_name("--sanitize-with", sanitize_with, tools)];
  // Compiling and tuning must not be taken for a hang.
  const char* usual_time = selection.has_python_kernels() ? "5m" : "60s";
  constexpr std::chrono::hours kMostPatience{24 * 365};
  const auto patience = std::min<std::chrono::duration<double>>(
      parse_time("--case-time", case_time.value_or(usual_time)), kMostPatience);
  const double memory =
      parse_amount("--case-memory", case_memory, "a size such as 512M or 8G",
                   {{"m", 0x1p20}, {"g", 0x1p30}, {"mib", 0x1p20}, {"gib", 0x1p30}});
  catch_interrupts();
  return {selection.gpu_ordinal(), std::chrono::ceil<std::chrono::milliseconds>(patience),
          static_cast<std::size_t>(memory), tool, was_interrupted};
}

}  // namespace backcheck::cli
