#include "run/captured_output.hpp"

#include <algorithm>
#include <cstdio>

#include <sys/mman.h>
#include <unistd.h>

#include <backcheck/core/error.hpp>

namespace backcheck::harness {
namespace {

constexpr std::array kStreams{STDOUT_FILENO, STDERR_FILENO};
constexpr std::size_t kMostBytes = 1000;

void flush() { static_cast<void>(std::fflush(nullptr)); }

}  // namespace

CapturedOutput::CapturedOutput() : file_(::memfd_create("output", MFD_CLOEXEC)) {
  if (file_ < 0) throw DeviceError("cannot make a file for a kernel's output");
  flush();
  for (std::size_t i = 0; i < kStreams.size(); ++i) {
    originals_[i] = ::dup(kStreams[i]);
    ::dup2(file_, kStreams[i]);
  }
}

CapturedOutput::~CapturedOutput() {
  flush();
  for (std::size_t i = 0; i < kStreams.size(); ++i) {
    ::dup2(originals_[i], kStreams[i]);
    ::close(originals_[i]);
  }
  ::close(file_);
}

std::string CapturedOutput::text() const {
  flush();
  std::string text(kMostBytes, '\0');
  text.resize(std::max<ssize_t>(::pread(file_, text.data(), text.size(), 0), 0));
  return text;
}

}  // namespace backcheck::harness
