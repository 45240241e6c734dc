#include <algorithm>
#include <atomic>
#include <fstream>
#include <iterator>
#include <mutex>
#include <optional>
#include <sstream>
#include <thread>
#include <vector>

#include <sched.h>
#include <unistd.h>

#include <backcheck/harness/parallel.hpp>

namespace backcheck::harness {
namespace {

/// The first number after `key` in a file. A cgroup with no limit has "max" there.
std::optional<std::int64_t> number_in(const std::string& file, std::string_view key = "") {
  std::ifstream words(file);
  for (std::string word; !key.empty() && words >> word && word != key;) {
  }
  std::int64_t number = 0;
  return words >> number ? std::optional(number) : std::nullopt;
}

bool lists_memory(const std::string& controllers) {
  return ("," + controllers + ",").find(",memory,") != std::string::npos;
}

/// This process's cgroup, in version 2's one hierarchy or in version 1's for memory.
std::optional<std::string> own_cgroup(const std::string& root, bool is_version_2) {
  std::ifstream lines(root + "/proc/self/cgroup");
  std::string controllers;
  std::string path;
  while (std::getline(lines.ignore(INT32_MAX, ':'), controllers, ':') &&
         std::getline(lines, path)) {
    if (is_version_2 ? controllers.empty() : lists_memory(controllers)) return path;
  }
  return std::nullopt;
}

/// The page cache is not counted as used, since it gives way.
std::int64_t room_in_cgroup(const std::string& folder, bool is_version_2) {
  const std::string stat = folder + "/memory.stat";
  // Version 1's figure takes in the ancestors that a container cannot see.
  const auto limits = is_version_2 ? std::pair(number_in(folder + "/memory.max"),
                                               number_in(folder + "/memory.high"))
                                   : std::pair(number_in(folder + "/memory.limit_in_bytes"),
                                               number_in(stat, "hierarchical_memory_limit"));
  return std::min(limits.first.value_or(INT64_MAX), limits.second.value_or(INT64_MAX)) -
         number_in(stat, is_version_2 ? "anon" : "total_rss").value_or(0);
}

/// Under the cgroups of one line of mountinfo, from this process's up to the mount's own.
std::int64_t room_in_mount(const std::string& root, const std::string& line) {
  std::istringstream stream(line);
  const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
  if (words.size() < 10) return INT64_MAX;
  const std::string& type = words[words.size() - 3];
  const bool is_version_2 = type == "cgroup2";
  if (!is_version_2 && !(type == "cgroup" && lists_memory(words.back()))) return INT64_MAX;
  // A container mounts only its own part of the hierarchy.
  const std::string top = words[3] == "/" ? "" : words[3];
  const std::optional<std::string> own = own_cgroup(root, is_version_2);
  if (!own || !(*own + "/").starts_with(top + "/")) return INT64_MAX;
  const std::string mount = root + words[4];
  std::int64_t room = INT64_MAX;
  for (std::string below = own->substr(top.size());; below.resize(below.rfind('/'))) {
    room = std::min(room, room_in_cgroup(mount + below, is_version_2));
    if (below.empty()) return room;
  }
}

}  // namespace

std::int64_t available_memory(const std::string& root) {
  const auto kibibytes = number_in(root + "/proc/meminfo", "MemAvailable:");
  std::int64_t room =
      kibibytes ? *kibibytes << 10 : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    room = std::min(room, room_in_mount(root, line));
  }
  return std::max<std::int64_t>(room, 0);
}

int available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void for_each_until(int jobs, const std::function<bool(std::int64_t)>& body) {
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> done = false;
  std::exception_ptr error;
  std::once_flag first_error;
  const auto work = [&] {
    try {
      while (!done && body(next++)) {
      }
    } catch (...) {
      std::call_once(first_error, [&] { error = std::current_exception(); });
    }
    done = true;
  };
  {
    std::vector<std::jthread> threads;
    for (int job = 1; job < jobs; ++job) threads.emplace_back(work);
    work();
  }
  if (error) std::rethrow_exception(error);
}

void for_stretches(std::int64_t count, std::int64_t stretch,
                   const std::function<void(std::int64_t, std::int64_t)>& body) {
  if (count <= stretch) return body(0, count);
  for_each_until(available_cores(), [&](std::int64_t i) {
    if (i * stretch >= count) return false;
    body(i * stretch, std::min(count, (i + 1) * stretch));
    return true;
  });
}

}  // namespace backcheck::harness
