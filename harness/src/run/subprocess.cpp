#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

#include <endian.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/subprocess.hpp>

namespace backcheck::harness {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

bool write_exactly(int descriptor, std::string_view data) {
  while (!data.empty()) {
    const ssize_t sent = ::send(descriptor, data.data(), data.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) data.remove_prefix(sent);
  }
  return true;
}

DeviceError start_error(const std::string& program, int code) {
  return DeviceError("cannot start " + program + ": " + std::generic_category().message(code));
}

}  // namespace

std::filesystem::path this_program() {
  // The link itself still leads to the program after a rebuild has replaced the file.
  const std::filesystem::path link = "/proc/self/exe";
  std::error_code error;
  const std::filesystem::path file = std::filesystem::canonical(link, error);
  return error ? link : file;
}

bool Channel::send(std::string_view message) const {
  const std::uint64_t size = htole64(message.size());
  std::string framed(reinterpret_cast<const char*>(&size), sizeof(size));
  // One write for a short message, so that the reader wakes once.
  constexpr std::size_t kShort = 1 << 16;
  framed += message.substr(0, kShort);
  return write_exactly(descriptor_, framed) &&
         write_exactly(descriptor_, message.substr(std::min(kShort, message.size())));
}

std::optional<std::string> Channel::receive(Deadline deadline) const {
  std::uint64_t size = 0;
  if (!read_exactly(reinterpret_cast<char*>(&size), sizeof(size), deadline)) return std::nullopt;
  std::string message(le64toh(size), '\0');
  if (!read_exactly(message.data(), message.size(), deadline)) return std::nullopt;
  return message;
}

bool Channel::read_exactly(char* data, std::size_t size, Deadline deadline) const {
  while (size > 0) {
    const ssize_t received = ::recv(descriptor_, data, size, MSG_DONTWAIT);
    if (received > 0) {
      data += received;
      size -= received;
      continue;
    }
    if (received == 0 || (errno != EAGAIN && errno != EINTR)) return false;
    if (Clock::now() >= deadline) return false;
    is_ready_by(deadline);
  }
  return true;
}

bool Channel::is_ready_by(Deadline deadline) const {
  using std::chrono::milliseconds;
  const auto left = std::chrono::ceil<milliseconds>(deadline - Clock::now());
  pollfd waiting{descriptor_, POLLIN, 0};
  return ::poll(&waiting, 1, static_cast<int>(std::clamp<milliseconds>(left, 0ms, 1min).count())) >
         0;
}

Subprocess::Subprocess(const std::vector<std::string>& arguments) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw start_error(arguments.front(), errno);
  }
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], Channel::kChildDescriptor);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const int error = posix_spawnp(&pid_, argv.front(), &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  if (error != 0) {
    ::close(ends[0]);
    throw start_error(arguments.front(), error);
  }
  descriptor_ = ends[0];
}

Subprocess::~Subprocess() {
  if (descriptor_ >= 0) stop(10s);
}

std::string Subprocess::stop(std::chrono::milliseconds grace) {
  // Half closed: the child reads the end of its input, and can tell that we are still here.
  ::shutdown(descriptor_, SHUT_WR);
  int status = 0;
  const auto deadline = Clock::now() + grace;
  while (::waitpid(pid_, &status, WNOHANG) == 0) {
    if (Clock::now() >= deadline) ::kill(pid_, SIGKILL);
    std::this_thread::sleep_for(200us);
  }
  ::close(descriptor_);
  descriptor_ = -1;
  if (WIFSIGNALED(status)) {
    fatal_signal_ = WTERMSIG(status);
    return "was ended by signal " + std::to_string(fatal_signal_) + " (" +
           strsignal(fatal_signal_) + ")";
  }
  return "exited with status " + std::to_string(WEXITSTATUS(status));
}

}  // namespace backcheck::harness
