#include "step_process.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iterator>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <backcheck/harness/subprocess.hpp>

#include "conclusion.hpp"
#include "interrupts.hpp"

namespace backcheck::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kPoll{20};

/// On a full disk, a step's exit status is all that comes back.
reports::Verification unrecorded_failure(const std::string& step) {
  return {.op = step,
          .implementation = "a kernel that its output names",
          .verdict = reports::Verdict::failed,
          .reason = "the step found it wrong, but could not write its record"};
}

/// For a child that has not yet run its program. If the file cannot be made, output stays live.
void send_output_to(const fs::path& file) {
  const int descriptor = ::open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0) return;
  ::dup2(descriptor, STDOUT_FILENO);
  ::dup2(descriptor, STDERR_FILENO);
}

}  // namespace

StepProcess::StepProcess(Words words, const fs::path& folder, Output output)
    : name_(words.at(1)), record_file_(folder / (name_ + ".json")) {
  fs::remove(record_file_);
  words.push_back("--json=" + record_file_.string());
  if (output == Output::held) {
    output_file_ = folder / (name_ + ".txt");
  } else {
    print("== " + name_ + "\n");
  }
  const fs::path program = harness::this_program();
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  const pid_t parent = ::getpid();
  child_ = ::fork();
  if (child_ < 0) throw std::system_error(errno, std::generic_category(), "cannot run " + name_);
  if (child_ > 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (output == Output::held) send_output_to(output_file_);
  if (::getppid() == parent) ::execv(program.c_str(), argv.data());
  ::_exit(static_cast<int>(Status::machine_cannot));
}

int StepProcess::wait() const {
  int status = 0;
  for (bool was_told = false;; std::this_thread::sleep_for(kPoll)) {
    const pid_t ended = ::waitpid(child_, &status, WNOHANG);
    if (ended > 0) return status;
    if (ended < 0)
      throw std::system_error(errno, std::generic_category(), "cannot wait for " + name_);
    if (was_interrupted() && !std::exchange(was_told, true)) interrupt(child_);
  }
}

std::optional<reports::Record> StepProcess::finish(Words& gaps) const {
  if (!output_file_.empty()) print("== " + name_ + "\n");
  const int status = wait();
  if (std::ifstream held(output_file_); held) {
    print(std::string(std::istreambuf_iterator<char>(held), {}));
  }
  std::optional<reports::Record> record;
  if (fs::exists(record_file_)) record = read_record(record_file_);
  const auto says = [&](Status wanted) { return record && status_of(*record) == wanted; };
  if (WIFSIGNALED(status)) {
    gaps.push_back(name_ + " was ended by a signal: " + strsignal(WTERMSIG(status)));
  } else if (WEXITSTATUS(status) == static_cast<int>(Status::wrong) && !says(Status::wrong)) {
    if (!record) record.emplace();
    record->verifications.push_back(unrecorded_failure(name_));
  } else if (!record || (WEXITSTATUS(status) != 0 && says(Status::held))) {
    gaps.push_back(name_ + " stopped with status " + std::to_string(WEXITSTATUS(status)));
  }
  if (says(Status::wrong)) note_wrong_kernel();
  return record;
}

}  // namespace backcheck::cli
