#include <array>
#include <atomic>
#include <csignal>
#include <tuple>

#include <unistd.h>

#include <backcheck/harness/crash_note.hpp>

namespace backcheck::harness {
namespace {

constexpr std::array kFatalSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

thread_local std::string next_note;
std::atomic<const std::string*> current = nullptr;
std::array<struct sigaction, kFatalSignals.size()> before{};

void restore() {
  for (std::size_t i = 0; i < kFatalSignals.size(); ++i) {
    ::sigaction(kFatalSignals[i], &before[i], nullptr);
  }
}

void print(int signal) {
  const std::string* note = current;
  if (note != nullptr) std::ignore = ::write(STDERR_FILENO, note->data(), note->size());
  restore();
  std::ignore = std::raise(signal);
}

}  // namespace

void set_crash_note(std::string note) { next_note = std::move(note); }

CrashNote::CrashNote() {
  const std::string* none = nullptr;
  if (!current.compare_exchange_strong(none, &next_note)) return;  // another thread has them
  has_signals_ = true;
  struct sigaction action{};
  action.sa_handler = print;
  for (std::size_t i = 0; i < kFatalSignals.size(); ++i) {
    ::sigaction(kFatalSignals[i], &action, &before[i]);
  }
}

CrashNote::~CrashNote() {
  if (!has_signals_) return;
  restore();
  current = nullptr;
}

}  // namespace backcheck::harness
