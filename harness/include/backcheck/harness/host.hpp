// A user's operator in Python. Its reference and its kernel live in a host, which is this process
// or a worker, and which runs and judges one case at a time. python/backcheck/_host/host.py
// answers.
#pragma once

#include <backcheck/harness/runner.hpp>
#include <backcheck/harness/signature_cases.hpp>
#include <backcheck/harness/subprocess.hpp>

namespace backcheck::harness {

/// Throws InvalidArgument. `reference` names the function, for people.
std::shared_ptr<const Operator> hosted_operator(const std::string& name,
                                                const std::string& reference,
                                                std::string_view signature);

/// In a worker: answers its parent, and then exits.
[[noreturn]] void serve_as_host(const std::function<Message(Message)>& answer);

/// What a host finds out about its two functions.
struct Profile {
  std::string place;                ///< as in "in torch on cpu"
  std::string oracle;               ///< the reference's framework
  std::string obstacle;             ///< why the kernel cannot run on this machine
  std::vector<std::string> dtypes;  ///< the usual ones
  std::vector<std::string> layouts;
  std::vector<std::string> derivatives;
  std::vector<std::string> probes;                ///< beyond those that any kernel gets
  std::map<std::string, std::string> arithmetic;  ///< by type
  bool is_taped = false;                          ///< the reference's operations can be seen
  bool has_cost = false;                          ///< or its cost counted in another way
  bool has_autograd = false;
  bool takes_copies = false;       ///< see harness/src/hosted/at_size.hpp
  bool at_training_sizes = false;  ///< is to be tried there unasked
  bool past_2_31 = false;          ///< the same
  bool has_autotuners = false;     ///< Triton is in use
  std::string example_dtype;       ///< empty if the user gave no example
  std::map<std::string, std::int64_t> example_sizes;
  std::vector<std::string> not_run;
  std::vector<std::string> remarks;
  std::vector<std::string> shortfalls;
};

/// JSON has no infinity.
inline constexpr double kNoLimit = 1e300;
/// Of a run. A Python reference is far slower than ours.
inline constexpr std::int64_t kUsualHostedCases = 300;
/// Of a large case's reference, counted from its operations and their elements.
inline constexpr double kMostCost = 0x1p23;

struct Query {
  std::string action = "examine";
  bool is_quick = false;  ///< few simulations, which allow less
  double most_cost = kNoLimit;
  std::vector<std::array<std::string, 2>> known{};  ///< findings to pass over: check and subject
  std::optional<std::string> only{};                ///< the one result to judge
  std::string who{};                                ///< is measured or timed
  std::string pass{};                               ///< forward or backward
  bool is_large = false;                            ///< the user asks for the largest cases
  bool is_sanitized = false;
  bool is_narrowed = false;  ///< by `where`, so that the kernel need take no other sizes
  std::string oracle{};      ///< as an earlier worker found it, which spares importing others
};

struct Answer {
  /// `held`, `finding`, `declined`, `refused` by the reference, `too large` or `unknown draws`.
  std::string outcome;
  std::string check;
  std::string message;
  std::string subject;       ///< an output, or a type of exception
  double excess = kNoLimit;  ///< the error, in allowances
  bool is_refusal = false;   ///< the kernel's own code raised it
  bool is_ruined = false;    ///< the device is unusable in that process
  bool is_crowded = false;   ///< it is too large for the memory that others leave
  double seconds = 0;        ///< of the kernel
  double cost = 0;
  std::string probe;  ///< the case's, if the kernel took it
  bool is_random = false;
  std::int64_t exact = 0;
  std::map<std::string, std::array<std::int64_t, 2>> outputs;  ///< elements, and strong ones
  std::vector<std::string> names;
  std::optional<std::int64_t> peak_bytes;
  Profile profile;

  bool held() const { return outcome == "held"; }
};

class SanitizerLog;

class Host {
 public:
  /// Works out the frameworks on small cases, or on `trial`. Throws InvalidArgument.
  Host(const Operator& op, const Implementation& kernel, WorkerOptions options, const Where& where,
       const std::vector<DType>& named_dtypes, const Case* trial = nullptr, bool is_large = false);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  const Profile& profile() const { return profile_; }
  /// Narrowed by `where`, and with the parameters of modules.
  const Signature& signature() const { return signature_; }
  /// Those that were named, or else the usual ones.
  const std::vector<DType>& dtypes() const { return dtypes_; }

  /// The case gets its cotangents. A crash and a hang are findings. Throws DeviceError once this
  /// process's own device is ruined.
  Answer ask(const Query& query, Case& c);
  /// Infinite for a case that costs far too much, or that the reference refuses.
  double cost(Case c);

  /// Whether any case was lost to the memory that others hold.
  bool was_crowded() const { return was_crowded_; }

  void restart() { worker_.reset(); }
  /// While it is set, a small case hangs if it takes far longer than any that has ended.
  void shorten_timeout(bool is_short) { has_short_timeout_ = is_short; }

 private:
  Answer exchange(const Query& query, Case& c);
  Answer demand(const Query& query, Case c);
  void start();
  void open();
  void prove_watched();

  const Implementation& kernel_;
  WorkerOptions options_;
  Signature signature_;
  std::vector<DType> dtypes_;
  std::vector<Case> trials_;
  Profile profile_;
  std::unique_ptr<SanitizerLog> log_;
  std::unique_ptr<Subprocess> worker_;
  bool is_large_;
  bool may_try_the_kernel_ = true;
  bool has_short_timeout_ = false;
  bool was_crowded_ = false;
  std::chrono::steady_clock::duration slowest_call_{};
  std::string why_ruined_;
};

/// With every size fixed. Those that were free give about a million input values.
Signature at_a_working_size(Signature signature);
/// With its fixed sizes halved, the leading ones first, until the reference can afford a case.
Signature within_reach(Host& host, const Signature& signature);
/// As in "N = 64"; empty if no size was cut.
std::string cut_sizes(const Signature& whole, const Signature& cut);
/// Of ordinary values, with every argument and every gradient.
Case plain_case(const Signature& signature, DType dtype);

}  // namespace backcheck::harness
