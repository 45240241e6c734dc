// A Python operator in the loop of a property run. schedule.cpp has which case has which number.
#pragma once

#include <deque>

#include "hosted/at_size.hpp"
#include "hosted/ladder.hpp"
#include "run/tester.hpp"

namespace backcheck::harness {

class HostedTester : public Tester {
 public:
  HostedTester(const Operator& op, const Implementation& kernel, const VerifyOptions& options,
               const WorkerOptions& workers, const Case* trial);

  const Operator& op() const override { return op_; }
  std::optional<std::string> obstacle() const override;
  std::vector<std::string> probes() const override;

  Generated draw(std::int64_t index, const VerifyOptions& drawn) override;
  Examination examine(const Case& c, const CheckChoice& choice) override;
  std::vector<Examined> try_case(std::int64_t index, const VerifyOptions& drawn,
                                 const CheckChoice& choice) override;

  void restart() override { host_.restart(); }
  void shorten_timeout() override { host_.shorten_timeout(true); }

  std::vector<std::string> hints(const Case& c, const Finding& finding) override;
  bool set_aside(const Case& c, const Finding& finding) override;
  void annotate(reports::Verification& verification) const override;

 private:
  struct Tried {
    Case c;
    Answer answer;
  };
  struct OpenBlock {
    std::int64_t number = -1;
    std::optional<Block> block;  ///< nothing if it does not fit in memory
    bool is_new = true;
    std::vector<double> seconds{};  ///< of the kernel, in each case that held
  };

  Tried ask(Case c, double most_cost, const CheckChoice& choice = {});
  Examination examination_of(const Tried& tried) const;
  /// Notes what the verdict is to say of it.
  Examined counted(const Tried& tried);
  bool holds(const Case& c);

  std::vector<Examined> try_small(std::int64_t number, std::int64_t position);
  std::optional<Tried> open_block(std::int64_t number, std::int64_t position);
  std::vector<Examined> try_large(const Ladder::Climb& climb, std::int64_t index);
  /// The first of them that the reference can afford, and that is within the kernel's own limit.
  std::vector<Examined> try_falling(std::span<const Block> blocks, std::int64_t index);
  std::vector<Examined> try_example();
  std::vector<Examined> try_at_size(const std::string& what, std::span<const Block> blocks,
                                    std::int64_t turn);
  std::vector<Examined> try_rows(const std::string& what, double elements, DType dtype,
                                 std::int64_t turn);
  std::vector<Examined> try_past_2_31();
  void plan_configurations();
  void try_configuration(std::vector<Examined>& all);
  /// What comes between the later small blocks.
  std::vector<std::function<std::vector<Examined>(std::int64_t index)>> plan_steps();
  void try_derivative(const Tried& plain, const std::string& derivative,
                      std::vector<Examined>& all);
  void check_reference(const Case& c, Examination& examination);
  Case without_known_causes(Case c) const;
  /// Whether compiling has cost too much for another, which is then counted.
  bool leaves_out_a_shape();

  Host host_;
  std::string cut_sizes_;
  Generator generator_;
  Ladder ladder_;
  AtSize at_size_;
  std::vector<std::function<std::vector<Examined>(std::int64_t index)>> steps_;
  Operator op_;
  bool is_replay_;
  bool is_in_process_;
  bool is_large_;

  std::vector<std::string> derivatives_;  ///< that are still to be tried
  std::set<std::string> judged_derivatives_;
  std::vector<std::array<std::string, 2>> known_;  ///< findings in plain cases: check and subject
  std::set<std::string> causes_;                   ///< the layouts and probes that have led to one
  bool is_ruined_ = false;
  bool has_tried_2_31_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();

  std::deque<Block> configurations_;  ///< of autotuned kernels, still to be tried
  std::int64_t all_configurations_ = 0;
  std::int64_t judged_configurations_ = 0;

  OpenBlock open_;
  std::vector<Block> compiled_;
  std::set<Scalars> too_large_;
  double compile_seconds_ = 0;
  std::int64_t shapes_left_out_ = 0;

  std::vector<std::string> not_run_;
  ByName<std::string> unreached_;  ///< what is planned and not yet judged, and why
  bool has_judged_example_ = false;
  ByName<std::int64_t> limits_;  ///< the least of each size that the kernel refused
  std::set<std::string> never_given_;
  std::set<std::string> off_the_slope_;
  std::int64_t refused_ = 0;  ///< by the reference
  std::string refused_because_;
  bool has_unknown_draws_ = false;
};

std::string last_line(const std::string& text);

}  // namespace backcheck::harness
