// A property run: generate, run, judge, shrink, record.
#pragma once

#include <filesystem>

#include <backcheck/harness/examiner.hpp>
#include <backcheck/harness/known_failures.hpp>

namespace backcheck::harness {

struct VerifyOptions {
  std::uint64_t seed = 1;
  std::int64_t cases = 2000;
  /// If set, the run stops at this time or at `cases`, whichever comes first.
  std::optional<std::chrono::duration<double>> time;
  std::vector<DType> dtypes;     ///< empty for all
  bool dtypes_are_named = true;  ///< by the user, so that each must be judged
  Where where;
  bool only_working_sizes = false;  ///< as against one case in nine
  /// A Python operator gets the sizes of training on any device, and no pass without them.
  bool large = false;
  const Pattern* pattern = nullptr;
  std::string pattern_name;
  int jobs = 0;  ///< 0 for every core
  WorkerOptions workers;
  std::chrono::seconds shrink_budget{20};

  /// Where a failing case is saved; empty to save nothing.
  std::filesystem::path case_folder;
  /// The printed replay command starts with this.
  std::string program = "backcheck";
  /// In place of the usual checks: the values, and one probe in turn.
  std::optional<CheckChoice> checks;
  /// Called with the cases judged so far, from one thread at a time.
  std::function<void(std::int64_t)> on_progress;

  /// Cases of the operator to judge before all others, each with the file that it came from.
  std::vector<std::pair<std::string, Case>> saved_cases;
  std::vector<KnownFault> known_failures;  ///< of any implementation
  reports::Shard shard;
  /// If not 0, later cases reuse the first ones' shapes with new values, for a kernel that is
  /// compiled for each shape.
  std::int64_t most_shapes = 0;
  /// The time for finding what the failing cases have in common; 0 to do without.
  std::chrono::seconds diagnosis_budget{4};
  /// A run of a Python operator goes on past a finding, until it has so many distinct ones.
  std::size_t most_findings = 6;
  /// The sizes of `where` are a workload's, and are halved until a Python reference can afford
  /// them.
  bool may_cut_sizes = false;
  /// Once it is true, the run ends with what it has. Asked from any thread.
  std::function<bool()> should_stop;
};

/// The types that a run with these options covers.
std::vector<DType> dtypes_for(const Operator& op, const VerifyOptions& options);

/// A case that holds its inputs. It depends only on the operator, the index, the seed, the
/// constraints and the kernel's tile sizes.
Generated generate_case(const Operator& op, const VerifyOptions& options, std::int64_t index,
                        const std::vector<std::int64_t>& tile_sizes = {});

/// Case `index` of a run: one of `generate_case`, or in its turn a recipe for the kernel's device.
Generated case_of_run(const Operator& op, const Implementation& implementation,
                      const VerifyOptions& options, std::int64_t index);

/// The implementation's `pinned_recipes` in the run's types, complete and with aligned buffers.
std::vector<Case> pinned_recipes(const Operator& op, const Implementation& implementation,
                                 const VerifyOptions& options);

/// Why the implementation cannot run on this machine, if it cannot.
std::optional<std::string> why_unavailable(const Implementation& implementation, int gpu_ordinal);

reports::Verification verify(const Operator& op, const Implementation& implementation,
                             const VerifyOptions& options);

/// The command that judges a saved case again, in a fresh shell.
std::string replay_command(const std::string& program, const Implementation& implementation,
                           const std::string& case_file, const WorkerOptions& workers = {});

/// Puts one case through every check, and does not shrink it.
reports::Verification replay(const Operator& op, const Implementation& implementation,
                             const Case& c, const std::string& origin,
                             const WorkerOptions& workers = {});

}  // namespace backcheck::harness
