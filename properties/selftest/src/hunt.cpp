#include <cstdlib>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/verify.hpp>
#include <backcheck/harness/working_sizes.hpp>
#include <backcheck/selftest/hunt.hpp>

namespace backcheck::selftest {
namespace {

using namespace harness;
using namespace std::chrono_literals;

/// Holds a shrunk case until it has been measured.
class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "backcheck-selftest-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw DeviceError("cannot make the folder " + path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

Hunt run(const Registry& registry, const std::string& op, const std::string& name,
         VerifyOptions options) {
  Operator unpinned = registry.find_operator(op);
  unpinned.pinned.clear();
  const TemporaryFolder folder;
  options.jobs = 1;
  options.diagnosis_budget = 0s;
  if (options.shrink_budget > 0s) options.case_folder = folder.path();
  Hunt hunt{verify(unpinned, registry.find_implementation(unpinned, name), options)};
  hunt.cases = hunt.verification.total().cases;
  if (auto& failure = hunt.verification.failure; failure && !options.case_folder.empty()) {
    const SavedCase saved = read_case(failure->case_file, registry);
    hunt.shrunk_size = written_out(*saved.op, saved.c).input_elements();
    failure->case_file.clear();
    failure->replay_command.clear();
  }
  return hunt;
}

}  // namespace

Hunt hunt(const Registry& registry, const Fault& fault, std::uint64_t seed, std::int64_t cases,
          bool shrinks) {
  VerifyOptions options{.seed = seed, .cases = cases};
  if (!shrinks) options.shrink_budget = 0s;
  if (fault.needs_sanitizer) options.workers.sanitizer = "memcheck";
  // The usual minute would only be spent waiting.
  if (fault.hangs) options.workers.patience = 2s;
  return run(registry, fault.op, fault.name, options);
}

Hunt hunt(const Registry& registry, const CorrectKernel& kernel, std::uint64_t seed,
          std::int64_t cases) {
  return run(
      registry, kernel.op, kernel.name,
      {.seed = Draw(seed, kernel.name).bits() >> 32, .cases = cases, .dtypes = kernel.dtypes});
}

}  // namespace backcheck::selftest
