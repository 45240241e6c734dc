#include "shared_flags.hpp"

namespace backcheck::cli {
namespace {

using campaign::BenchRequest;

void declare_all(Flags& flags, BenchRequest& to) {
  flags.list({"op", "OP", "Operators; all by default"}, to.ops);
  declare(flags, to.kernels);
  flags.names({"--dtype", "T", "float32 and float16 by default"}, to.dtypes);
  flags.list({"--input", "FILE", "Add workloads on a real graph"}, to.inputs);
  declare_seed(flags, "Add workloads drawn from this seed", to.seed);
  flags.list({"--where", "ATTR=V", "A size of your own operator, in place of its workloads"},
             to.where);
  flags.count({"--repeats", "N", "Samples of each kernel"}, to.repeats, 100'000);
  flags.toggle("--no-peers", to.no_peers, "Time only backcheck's kernels");
  declare_files(flags, to, false);
  flags.rest(to.benchmark_flags);
}

}  // namespace

Command bench_command() {
  return make_command({"bench",
                       "Time kernels beside their peers; Google Benchmark's flags work too",
                       {"backcheck bench --benchmark_list_tests",
                        "backcheck bench send_ue_recv_grad --benchmark_filter=rmat/gcn",
                        "backcheck bench --input cora.mtx --benchmark_filter=real/"}},
                      declare_all, run_campaign<BenchRequest, campaign::bench>);
}

}  // namespace backcheck::cli
