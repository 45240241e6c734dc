#include "run/tester.hpp"

#include "hosted/tester.hpp"
#include "run/patient_runner.hpp"

namespace backcheck::harness {
namespace {

Patience& patience_of_process() {
  static Patience patience;
  return patience;
}

/// The oracle is in this process, and only the kernel may be elsewhere.
class RunnerTester : public Tester {
 public:
  RunnerTester(const Operator& op, const Implementation& implementation,
               const WorkerOptions& workers)
      : op_(op),
        implementation_(implementation),
        runner_(make_runner(implementation, workers), patience_of_process()),
        examiner_(op, implementation, runner_) {}

  const Operator& op() const override { return op_; }
  std::vector<std::string> probes() const override { return examiner_.probes(); }

  Generated draw(std::int64_t index, const VerifyOptions& drawn) override {
    return case_of_run(op_, implementation_, drawn, index);
  }
  Examination examine(const Case& c, const CheckChoice& choice) override {
    return examiner_.examine(c, choice);
  }
  std::vector<Examined> try_case(std::int64_t index, const VerifyOptions& drawn,
                                 const CheckChoice& choice) override {
    std::vector<Examined> one(1);
    one[0].generated = draw(index, drawn);
    one[0].examination = examine(one[0].generated.c, choice);
    return one;
  }

  void restart() override { runner_.restart(); }
  void shorten_timeout() override { runner_.shorten_timeout(); }
  void annotate(reports::Verification& verification) const override {
    runner_.annotate(verification);
  }

 private:
  const Operator& op_;
  const Implementation& implementation_;
  PatientRunner runner_;
  Examiner examiner_;
};

}  // namespace

std::unique_ptr<Tester> make_tester(const Operator& op, const Implementation& implementation,
                                    const VerifyOptions& options, const Case* trial) {
  WorkerOptions workers = options.workers;
  if (options.should_stop) workers.should_stop = options.should_stop;
  if (op.is_hosted())
    return std::make_unique<HostedTester>(op, implementation, options, workers, trial);
  return std::make_unique<RunnerTester>(op, implementation, workers);
}

}  // namespace backcheck::harness
