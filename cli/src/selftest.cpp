#include <algorithm>
#include <mutex>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <backcheck/bench/large.hpp>
#include <backcheck/campaign/outputs.hpp>
#include <backcheck/campaign/selection.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/harness/host.hpp>
#include <backcheck/harness/output_file.hpp>
#include <backcheck/harness/parallel.hpp>
#include <backcheck/harness/verify.hpp>
#include <backcheck/properties/builtin.hpp>
#include <backcheck/reports/render.hpp>
#include <backcheck/selftest/hunt.hpp>

#include "selftest_in_python.hpp"
#include "shared_flags.hpp"

namespace backcheck::cli {
namespace {

using namespace campaign;

using Json = nlohmann::ordered_json;
using reports::with_commas;
using selftest::Catalog;
using selftest::CorrectKernel;
using selftest::Fault;
using selftest::Hunt;
using Hunts = std::vector<Hunt>;
using LargeHunts = std::map<std::string, Hunt>;

constexpr int kFormatVersion = 1;
constexpr std::int64_t kCorrectCases = 3000;

struct SelftestFlags {
  std::vector<std::string> only;
  std::optional<std::uint64_t> seed;
  int seeds = 1;
  std::optional<std::int64_t> cases;
  std::optional<std::int64_t> correct_cases;
  int jobs = 0;
  bool sanitize = false;
  bool large = false;
  bool list = false;
  std::string json;
};

void declare(Flags& flags, SelftestFlags& to) {
  flags.names({"--only", "WORD", "Kinds by number, operators, or the starts of kernels' names"},
              to.only);
  declare_seed(flags, "The first seed; random by default, and printed", to.seed);
  flags.count({"--seeds", "N", "Hunt each fault with this many seeds"}, to.seeds, 1000);
  flags.count({"--cases", "N", "The budget for each fault and seed: 2,000"}, to.cases);
  flags.count({"--correct-cases", "N", "Shared among the correct kernels: 3,000"},
              to.correct_cases);
  flags.count({"--jobs", "N", "Threads; every core by default"}, to.jobs, 1024);
  flags.toggle("--sanitize", to.sanitize, "Also hunt what only a sanitizer can see");
  flags.toggle("--large", to.large, "Also hunt what only the large tier can see");
  flags.toggle("--list", to.list, "Show the kernels, and run nothing");
  flags.text({"--json", "FILE", "Write the results, or the list"}, to.json);
}

bool picks(const std::string& word, const CorrectKernel& kernel) {
  return word == kernel.op || (!word.empty() && kernel.name.starts_with(word));
}

bool picks(const std::string& word, const Fault& fault) {
  return word == std::to_string(fault.kind) || picks(word, CorrectKernel{fault.op, fault.name, {}});
}

void keep_only(const std::vector<std::string>& words, Catalog& catalog) {
  for (const std::string& word : words) {
    const auto is_picked = [&](const auto& kernel) { return picks(word, kernel); };
    if (word.starts_with(kPythonKernels) || std::ranges::any_of(catalog.faults, is_picked) ||
        std::ranges::any_of(catalog.correct, is_picked)) {
      continue;
    }
    throw InvalidArgument("--only", "a kind, an operator or a name that `selftest --list` shows",
                          "'" + word + "'");
  }
  const auto is_left_out = [&](const auto& kernel) {
    return !words.empty() &&
           std::ranges::none_of(words, [&](const auto& word) { return picks(word, kernel); });
  };
  std::erase_if(catalog.faults, is_left_out);
  std::erase_if(catalog.correct, is_left_out);
}

std::string label(const Fault& fault) {
  return fmt::format(
      "{:<37} {:<25}",
      fault.name.empty() ? fmt::format("(kind {}: no kernel)", fault.kind) : fault.name, fault.op);
}

Json to_json(const Hunt& hunt) {
  const reports::Verification& v = hunt.verification;
  Json json{{"seed", v.seed}, {"verdict", name_of(v.verdict)}, {"cases", hunt.cases}};
  if (v.failure) json["check"] = v.failure->finding.check;
  if (hunt.shrunk_size) json["shrunk_size"] = *hunt.shrunk_size;
  return json;
}

Json to_json(const Catalog& catalog) {
  Json json{
      {"format_version", kFormatVersion}, {"faults", Json::array()}, {"correct", Json::array()}};
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  for (const Fault& fault : catalog.faults) {
    json["faults"].push_back({{"kind", fault.kind},
                              {"op", or_null(fault.op)},
                              {"implementation", or_null(fault.name)},
                              {"summary", fault.summary},
                              {"value_fault", fault.is_value_fault},
                              {"not_hunted", or_null(fault.why_not_hunted)},
                              {"runs", Json::array()}});
  }
  for (const CorrectKernel& kernel : catalog.correct) {
    json["correct"].push_back(
        {{"op", kernel.op}, {"implementation", kernel.name}, {"runs", Json::array()}});
  }
  return json;
}

void list(const Catalog& catalog) {
  for (const Fault& fault : catalog.faults) print(label(fault) + " " + fault.summary + "\n");
  for (const CorrectKernel& kernel : catalog.correct) {
    print(fmt::format("{:<37} {:<25} correct\n", kernel.name, kernel.op));
  }
}

/// The first case that fails. Failing that one that was skipped, since it might have failed.
Hunt hunt_in_large_tier(const Registry& registry, const Fault& fault) {
  Hunt hunt{{.verdict = reports::Verdict::passed}};
  bench::verify_large(registry,
                      registry.find_implementation(registry.find_operator(fault.op), fault.name),
                      {}, [&](const reports::Verification& v) {
                        if (hunt.verification.failure) return;
                        ++hunt.cases;
                        if (v.failure || v.verdict == reports::Verdict::skipped)
                          hunt.verification = v;
                      });
  return hunt;
}

/// One at a time, since each may take most of the memory, and once, since no seed changes them.
LargeHunts hunt_large_faults(const Registry& registry, Catalog& catalog) {
  LargeHunts hunts;
  for (Fault& fault : catalog.faults) {
    if (!fault.needs_large_tier || !fault.why_not_hunted.empty()) continue;
    const Hunt& hunt = hunts[fault.name] = hunt_in_large_tier(registry, fault);
    if (hunt.verification.verdict == reports::Verdict::skipped) {
      fault.why_not_hunted = hunt.verification.reason;
    }
  }
  return hunts;
}

/// Empty if nothing does.
std::string what_stops_the_hunt(const Registry& registry, const Fault& fault,
                                const SelftestFlags& flags) {
  if (fault.name.empty()) return fault.why_not_hunted;
  if (fault.needs_sanitizer && !flags.sanitize) return "needs --sanitize";
  if (fault.needs_large_tier && !flags.large) return "needs --large";
  const harness::Operator& op = registry.find_operator(fault.op);
  return harness::why_unavailable(registry.find_implementation(op, fault.name), 0).value_or("");
}

/// The upper of two middle values.
std::int64_t median(std::vector<std::int64_t> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Runs the hunts side by side, and hands each kernel's to `take` in order.
void run_in_order(int jobs, std::int64_t kernels, int seeds,
                  const std::function<Hunt(std::int64_t, int)>& run,
                  const std::function<void(std::int64_t, const Hunts&)>& take) {
  std::vector<Hunts> hunts(kernels, Hunts(seeds));
  std::vector<int> done(kernels);
  std::int64_t next = 0;
  std::mutex mutex;
  harness::for_each_until(jobs, [&](std::int64_t i) {
    if (i >= kernels * seeds) return false;
    hunts[i / seeds][i % seeds] = run(i / seeds, static_cast<int>(i % seeds));
    const std::scoped_lock lock(mutex);
    ++done[i / seeds];
    for (; next < kernels && done[next] == seeds; ++next) take(next, hunts[next]);
    return true;
  });
}

class Selftest {
 public:
  Selftest(const Registry& registry, const Catalog& catalog, const LargeHunts& large,
           const SelftestFlags& flags, Json& json)
      : registry_(registry),
        catalog_(catalog),
        large_(large),
        flags_(flags),
        json_(json),
        seed_(flags.seed.value_or(1)),
        jobs_(flags.jobs) {}

  Status run() {
    if (!catalog_.faults.empty()) hunt_faults();
    if (!catalog_.correct.empty()) try_correct_kernels();
    if (missed_ > 0 || alarms_ > 0) return Status::wrong;
    return hunted_ > 0 || correct_cases_ > 0 ? Status::held : Status::machine_cannot;
  }

 private:
  void hunt_faults() {
    print(fmt::format("{:<37} {:<25} {:<21} {:>5} {:>7}\n", "fault", "operator", "caught by",
                      "cases", "size"));
    const std::int64_t budget = flags_.cases.value_or(harness::VerifyOptions().cases);
    run_in_order(
        jobs_, std::ssize(catalog_.faults), flags_.seeds,
        [&](std::int64_t i, int turn) {
          const Fault& fault = catalog_.faults[i];
          if (!fault.why_not_hunted.empty()) return Hunt();
          if (!fault.needs_large_tier)
            return hunt(registry_, fault, seed_ + turn, budget, turn == 0);
          Hunt same = large_.at(fault.name);
          same.verification.seed = seed_ + turn;
          return same;
        },
        [&](std::int64_t i, const Hunts& hunts) { add_fault(i, hunts); });
    const std::string seeds =
        flags_.seeds == 1 ? fmt::format("seed {}", seed_)
                          : fmt::format("each of seeds {} to {}", seed_, seed_ + flags_.seeds - 1);
    print(fmt::format("\n{} of {} faults caught within {} cases, on {}; {} more not hunted\n",
                      hunted_ - missed_, hunted_, with_commas(budget), seeds,
                      std::ssize(catalog_.faults) - hunted_));
    if (sizes_.empty()) return;
    json_["median_shrunk_size"] = median(sizes_);
    print(fmt::format("the median shrunk case has {} input values, indices included\n",
                      median(sizes_)));
  }

  /// Of several seeds, the line has the most cases, and the first seed's check and size.
  void add_fault(std::int64_t i, const Hunts& hunts) {
    const Fault& fault = catalog_.faults[i];
    if (!fault.why_not_hunted.empty()) {
      return print(label(fault) + " not hunted: " + fault.why_not_hunted + "\n");
    }
    ++hunted_;
    std::vector<std::uint64_t> missed_seeds;
    for (const Hunt& hunt : hunts) {
      json_["faults"][i]["runs"].push_back(to_json(hunt));
      if (!hunt.verification.failure) missed_seeds.push_back(hunt.verification.seed);
      if (hunt.shrunk_size) sizes_.push_back(*hunt.shrunk_size);
    }
    if (!missed_seeds.empty()) {
      ++missed_;
      return print(
          fmt::format("{} MISSED on seed {}\n", label(fault), fmt::join(missed_seeds, ", ")));
    }
    const std::optional<std::int64_t>& size = hunts.front().shrunk_size;
    const reports::Verification& first = hunts.front().verification;
    const std::string check = first.failure.value_or(reports::Failure()).finding.check +
                              (first.verdict == reports::Verdict::flaky ? " (flaky)" : "");
    print(fmt::format("{} {:<21} {:>5} {:>7}\n", label(fault), check,
                      with_commas(std::ranges::max_element(hunts, {}, &Hunt::cases)->cases),
                      size ? with_commas(*size) : "-"));
  }

  void try_correct_kernels() {
    const std::int64_t kernels = std::ssize(catalog_.correct);
    const std::int64_t each = (flags_.correct_cases.value_or(kCorrectCases) - 1) / kernels + 1;
    run_in_order(
        jobs_, kernels, 1,
        [&](std::int64_t i, int) { return hunt(registry_, catalog_.correct[i], seed_, each); },
        [&](std::int64_t i, const Hunts& hunts) {
          const Hunt& hunt = hunts.front();
          json_["correct"][i]["runs"].push_back(to_json(hunt));
          correct_cases_ += hunt.cases;
          if (!hunt.verification.failure) return;
          ++alarms_;
          print("FALSE ALARM: " + reports::render(hunt.verification));
        });
    print(fmt::format("{} false alarms in {} cases of {} correct kernels, from seed {}\n", alarms_,
                      with_commas(correct_cases_), kernels, seed_));
  }

  const Registry& registry_;
  const Catalog& catalog_;
  const LargeHunts& large_;
  const SelftestFlags& flags_;
  Json& json_;
  std::uint64_t seed_;
  int jobs_;
  std::int64_t hunted_ = 0, missed_ = 0, alarms_ = 0, correct_cases_ = 0;
  std::vector<std::int64_t> sizes_;
};

/// Nothing if `--only` picks none of them.
std::optional<Status> run_nonlinear(const SelftestFlags& flags, Json& json) {
  std::vector<std::string> only = flags.only;
  std::erase_if(only, [](const std::string& word) { return !word.starts_with(kPythonKernels); });
  if (only.empty() && !flags.only.empty()) return std::nullopt;
  return selftest_in_python({{"only", only},
                             {"seed", flags.seed.value_or(1)},
                             {"seeds", flags.seeds},
                             {"cases", flags.cases.value_or(harness::kUsualHostedCases)},
                             {"usual_cases", harness::kUsualHostedCases},
                             {"correct_cases", flags.correct_cases.value_or(kCorrectCases)},
                             {"jobs", flags.jobs},
                             {"list", flags.list}},
                            json);
}

/// The registry that it is given may or may not have the kernels, so it makes its own.
Status run_selftest(const Registry& /*builtin*/, const SelftestFlags& given) {
  SelftestFlags flags = given;
  flags.seed = given.seed.value_or(random_seed());
  if (flags.jobs == 0) flags.jobs = harness::available_cores();
  Registry registry = properties::builtin_registry();
  Catalog catalog = selftest::add_kernels(registry);
  keep_only(flags.only, catalog);
  if (!flags.json.empty()) harness::require_writable(flags.json);
  for (Fault& fault : catalog.faults) {
    fault.why_not_hunted = what_stops_the_hunt(registry, fault, flags);
  }
  const LargeHunts large = flags.list ? LargeHunts() : hunt_large_faults(registry, catalog);
  Json json = to_json(catalog);
  if (flags.list) list(catalog);
  Status status = flags.list ? Status::held : Selftest(registry, catalog, large, flags, json).run();
  // What is not hunted is listed, and is no failure beside what is.
  const auto nonlinear = run_nonlinear(flags, json);
  if (nonlinear && status != Status::wrong && nonlinear != Status::machine_cannot)
    status = *nonlinear;
  if (!flags.json.empty()) write_output(flags.json, json.dump(2) + "\n");
  return status;
}

}  // namespace

Command selftest_command() {
  return make_command(
      {"selftest",
       "Hunt the planted faults, and count false alarms",
       {"backcheck selftest --seed 1", "backcheck selftest --only fault --seeds 20"}},
      declare, run_selftest);
}

}  // namespace backcheck::cli
