// The command line: flags in, exit status out.
#include <malloc.h>

#include <backcheck/bench/large.hpp>
#include <backcheck/harness/plugins.hpp>
#include <backcheck/harness/runner.hpp>
#include <backcheck/properties/builtin.hpp>
#include <backcheck/selftest/catalog.hpp>

#include "command_line.hpp"

namespace backcheck::cli {

// Each is in the file of its name.
Command list_command();
Command verify_command();
Command check_command();
Command replay_command();
Command run_command();
Command inspect_command();
Command audit_command();
Command bench_command();
Command nightly_command();
Command compare_command();
Command report_command();
Command merge_command();
Command selftest_command();

namespace {

std::vector<Command> all_commands() {
  std::vector<Command> commands;
  commands.push_back(list_command());
  commands.push_back(verify_command());
  commands.push_back(check_command());
  commands.push_back(replay_command());
  commands.push_back(run_command());
  commands.push_back(inspect_command());
  commands.push_back(audit_command());
  commands.push_back(bench_command());
  commands.push_back(nightly_command());
  commands.push_back(compare_command());
  commands.push_back(report_command());
  commands.push_back(merge_command());
  commands.push_back(selftest_command());
  return commands;
}

}  // namespace
}  // namespace backcheck::cli

int main(int argc, char** argv) {
  using namespace backcheck;
  using cli::Status;
  // Each case frees what the next one needs, and a page that is given back costs a fault to regain.
  for (const int threshold : {M_MMAP_THRESHOLD, M_TRIM_THRESHOLD})
    ::mallopt(threshold, 32 << 20);  // NOLINT(concurrency-mt-unsafe): there is one thread
  try {
    harness::Registry registry = properties::builtin_registry();
    if (selftest::is_needed_by(argc, argv)) selftest::add_kernels(registry);
    if (argc > 2 && std::string_view(argv[1]) == harness::kPluginFlag) {
      for (auto& kernel : harness::load_plugin(argv[2], registry)) registry.add(std::move(kernel));
    }
    harness::serve_if_worker(argc, argv, registry);
    bench::serve_if_large_worker(argc, argv, registry);
    campaign::guard_outputs();
    const Status status = cli::dispatch(cli::all_commands(), registry, argc, argv);
    const bool has_lost_output = !campaign::lost_outputs().empty();
    return static_cast<int>(status == Status::held && has_lost_output ? Status::machine_cannot
                                                                      : status);
  } catch (const std::exception&) {
    const campaign::Error error = campaign::current_error();
    campaign::warn(error.message);
    return static_cast<int>(error.status);
  }
}
