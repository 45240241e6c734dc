#include <charconv>
#include <csignal>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/output_file.hpp>

namespace backcheck::harness {
namespace {

namespace fs = std::filesystem;

/// Between a file's name and the process that is writing it.
constexpr const char* kPartial = ".partial-";

InvalidArgument write_error(const fs::path& path, int code) {
  return InvalidArgument("cannot write " + path.string() + ": " +
                         std::generic_category().message(code));
}

fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : target;
}

/// Returns errno, or 0.
int write_file(const fs::path& path, std::string_view contents, bool durably) {
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file < 0) return errno;
  int error = 0;
  while (!contents.empty() && error == 0) {
    const ssize_t written = ::write(file, contents.data(), contents.size());
    if (written >= 0) contents.remove_prefix(written);
    if (written < 0 && errno != EINTR) error = errno;
  }
  if (error == 0 && durably && ::fsync(file) != 0) error = errno;
  return ::close(file) != 0 && error == 0 ? errno : error;
}

/// Returns errno, or 0.
int replace_file(const fs::path& target, std::string_view contents) {
  const fs::path partial = target.string() + kPartial + std::to_string(::getpid());
  int error = write_file(partial, contents, true);
  if (error == 0 && ::rename(partial.c_str(), target.c_str()) != 0) error = errno;
  if (error != 0) ::unlink(partial.c_str());
  return error;
}

bool names_an_ended_process(const std::string& digits) {
  pid_t process = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), process);
  return process > 0 && std::to_string(process) == digits && ::kill(process, 0) != 0 &&
         errno == ESRCH;
}

void remove_partials_of_killed_writers(const fs::path& target) {
  const std::string prefix = target.filename().string() + kPartial;
  std::error_code error;
  for (fs::directory_iterator file(target.parent_path(), error), end; !error && file != end;
       file.increment(error)) {
    const std::string name = file->path().filename();
    if (name.starts_with(prefix) && names_an_ended_process(name.substr(prefix.size()))) {
      ::unlink(file->path().c_str());
    }
  }
}

}  // namespace

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

void require_writable(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw write_error(path, EISDIR);
  const fs::path needed = is_stream(path) ? path : resolved(path).parent_path() / ".";
  if (::access(needed.c_str(), W_OK) != 0) throw write_error(path, errno);
}

void require_distinct(const fs::path& output, const fs::path& other) {
  if (output.empty() || is_stream(output) || resolved(output) != resolved(other)) return;
  throw InvalidArgument("cannot write " + output.string() +
                        ": this command also reads or writes that file");
}

void write_whole_file(const fs::path& path, std::string_view contents) {
  if (is_stream(path)) {
    if (const int error = write_file(path, contents, false)) throw write_error(path, error);
    return;
  }
  const fs::path target = resolved(path);
  int error = replace_file(target, contents);
  // To a writer on another host this process seems ended, and it may have removed our partial.
  if (error == ENOENT) error = replace_file(target, contents);
  if (error != 0) throw write_error(path, error);
  remove_partials_of_killed_writers(target);
}

}  // namespace backcheck::harness
