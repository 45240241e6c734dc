#pragma once

#include <filesystem>

#include <backcheck/harness/subprocess.hpp>

#include "sample_judge.hpp"

namespace backcheck::bench {

inline constexpr std::chrono::seconds kTimeToExit{5};

/// Starts peers/serve.py for the device of these options.
std::vector<std::string> server_command(const std::string& python, const Options& options);

/// One way that a peer library can compute a workload.
struct PeerVariant {
  std::vector<std::string> peers;
  std::string variant;
  std::vector<double> samples_us;
  reports::Verdict verdict = reports::Verdict::skipped;
  std::string note;
};

/// The Python process that times the peers; see peers/serve.py.
class Peers {
 public:
  explicit Peers(const Options& options);
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  ~Peers();

  /// Hands the problem over, and judges and times each variant.
  std::vector<PeerVariant> start(const std::string& op, const Problem& problem, SampleJudge& judge,
                                 int repeats);
  /// Times the same variants again, and returns each peer's fastest that was not wrong.
  std::vector<reports::Timing> finish(std::vector<PeerVariant> variants, int repeats);

  const std::map<std::string, std::string>& libraries() const { return libraries_; }

 private:
  /// The reply as JSON text; nothing, and a reason in `why_absent_`, if the process has gone.
  std::optional<std::string> ask(const std::string& request);
  std::vector<std::string> write_index_sets(const Problem& problem);

  std::filesystem::path folder_;
  std::unique_ptr<Subprocess> process_;
  std::string why_absent_;
  std::map<std::string, std::string> libraries_;
  std::vector<std::string> written_names_;
  std::vector<std::string> written_files_;
  int files_made_ = 0;
};

}  // namespace backcheck::bench
