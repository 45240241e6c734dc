// Which case of a Python operator has which number: small blocks of every type and attribute, and
// then large cases between the other blocks.
#include <algorithm>

#include <fmt/format.h>

#include <backcheck/harness/parallel.hpp>

#include "hosted/tester.hpp"
#include "signature/conduct.hpp"

namespace backcheck::harness {
namespace {

/// Once new shapes have cost this much, only the early ones are still run.
constexpr double kCompileSeconds = 30;
constexpr double kUsualCost = 0x1p22;
constexpr int kSmallerAttempts = 3;
/// What the reference's tape takes for each unit of cost.
constexpr double kBytesForACost = 48;
constexpr double kTrainingElements = 0x1p25;
constexpr const char* kTrainingSizes = "training sizes";
constexpr const char* kLongSequences = "long sequences";
constexpr const char* kLargeOffsets = "offsets past 2^31";
constexpr const char* kOutOfBudget = "the budget ended first";
constexpr const char* kConfigurations = "each Triton configuration";

}  // namespace

bool HostedTester::leaves_out_a_shape() {
  const bool is_late = compile_seconds_ > kCompileSeconds;
  shapes_left_out_ += is_late ? 1 : 0;
  return is_late;
}

Generated HostedTester::draw(std::int64_t index, const VerifyOptions& /*drawn*/) {
  Case c = generator_.make_case(index, generator_.block(index / kCasesInABlock, 1));
  std::vector<std::string> classes = classes_of(generator_.signature, c);
  return {std::move(c), std::move(classes)};
}

std::vector<Examined> HostedTester::try_case(std::int64_t index, const VerifyOptions& drawn,
                                             const CheckChoice& /*choice*/) {
  // A wrong offset may ruin this process's CUDA context, so it comes last.
  const bool is_last =
      index == std::min(drawn.cases, kUsualHostedCases) - 1 ||
      (drawn.time && std::chrono::steady_clock::now() - start_ > 0.8 * *drawn.time);
  if (host_.profile().past_2_31 && is_in_process_ && index > 0 && is_last &&
      !std::exchange(has_tried_2_31_, true)) {
    if (auto all = try_past_2_31(); !all.empty()) return all;
  }
  if (!host_.profile().example_dtype.empty() && index-- == 0) return try_example();
  const std::int64_t later = index - generator_.first_blocks() * kCasesInABlock;
  const std::int64_t steps = std::ssize(steps_);
  // A signature of many sizes has many steps, which are all to fit in the usual budget.
  const std::int64_t room = kUsualHostedCases - 2 - (index - later);
  const std::int64_t period =
      std::clamp<std::int64_t>(room / std::max<std::int64_t>(steps, 1), 2, 1 + kCasesInABlock);
  const bool is_a_step = later >= 0 && later % period == 0 && later / period < steps;
  const std::int64_t small = index - (later < 0 ? 0 : std::min(later / period + 1, steps));
  std::vector<Examined> all = is_a_step ? steps_[later / period](index)
                                        : try_small(small / kCasesInABlock, small % kCasesInABlock);
  // They have no number of their own, so that a seed's cases do not depend on what is imported.
  if (later == -1) plan_configurations();
  // Spread out, so that their compiling does not keep a run that is short of time from the rest.
  const std::int64_t turns = std::max<std::int64_t>(
      (std::min(drawn.cases, kUsualHostedCases / 2) - 2 - index) / drawn.shard.count, 1);
  for (auto left = (std::ssize(configurations_) + turns - 1) / turns; left > 0 && !is_ruined_;
       --left)
    try_configuration(all);
  return all;
}

std::vector<std::function<std::vector<Examined>(std::int64_t)>> HostedTester::plan_steps() {
  const Profile& profile = host_.profile();
  std::vector<std::function<std::vector<Examined>(std::int64_t)>> steps;
  const auto add = [&](const std::string& what, const auto& step) {
    unreached_[what] = kOutOfBudget;
    steps.emplace_back([step](std::int64_t) { return step(); });
  };
  for (std::int64_t turn = 0; const DType dtype : generator_.dtypes) {
    if (!profile.at_training_sizes) break;
    const std::string rows = fmt::format("{} in {}", kTrainingSizes, name_of(dtype));
    add(rows, [=, this] { return try_rows(rows, kTrainingElements, dtype, turn); });
    if (const auto blocks = at_size_.long_sequences(dtype, turn); !blocks.empty()) {
      const std::string what = fmt::format("{} in {}", kLongSequences, name_of(dtype));
      add(what, [=, this] { return try_at_size(what, blocks, turn); });
    }
    ++turn;
  }
  if (profile.past_2_31) unreached_[kLargeOffsets] = kOutOfBudget;
  if (profile.past_2_31 && !is_in_process_) add(kLargeOffsets, [this] { return try_past_2_31(); });
  if (profile.has_autotuners) unreached_[kConfigurations] = kOutOfBudget;
  const auto add_climbs = [&](auto first, auto last) {
    for (; first != last; ++first)
      steps.emplace_back([this, first](std::int64_t index) { return try_large(*first, index); });
  };
  const auto& climbs = ladder_.climbs();
  const auto later = std::ranges::find(climbs, false, &Ladder::Climb::is_early);
  add_climbs(climbs.begin(), later);
  for (std::int64_t turn = 0; turn < std::ssize(generator_.dtypes); ++turn) {
    steps.emplace_back([this, turn](std::int64_t index) {
      if (turn > 0 && leaves_out_a_shape()) return std::vector<Examined>{};
      return try_falling(at_size_.whole_tiles(generator_.dtypes[turn], turn), index);
    });
  }
  add_climbs(later, climbs.end());
  return steps;
}

std::vector<Examined> HostedTester::try_example() {
  const Profile& profile = host_.profile();
  Signature free = generator_.signature;
  free.fixed.clear();
  Draw draw(1, "example");
  const auto scalars =
      scalars_near(free, {profile.example_sizes.begin(), profile.example_sizes.end()}, {}, draw, 0);
  if (!scalars) throw no_sizes_error(free);
  DType dtype = parse_dtype(profile.example_dtype);
  if (std::ranges::count(generator_.dtypes, dtype) == 0) dtype = generator_.dtypes.front();
  Case c =
      generator_.make_case(0, at_size_.as_copies({dtype, *scalars, {}, std::string(kStyles[0])}));
  host_.ask({"example"}, c);
  const Tried tried = ask(std::move(c), static_cast<double>(available_memory()) / kBytesForACost);
  has_judged_example_ = tried.answer.held() || tried.answer.outcome == "finding";
  return {counted(tried)};
}

/// The first of the blocks that can be judged.
std::vector<Examined> HostedTester::try_at_size(const std::string& what,
                                                std::span<const Block> blocks, std::int64_t turn) {
  for (const Block& block : blocks) {
    const Tried tried =
        ask(generator_.make_case(turn, block), block.probe.empty() ? 2 * kMostCost : kNoLimit);
    const Answer& answer = tried.answer;
    // An error is an honest way not to take such a tensor, and PyTorch has many of that kind.
    const bool is_refused =
        answer.is_refusal || (what == kLargeOffsets && answer.check == kErrorCheck);
    if (is_refused || (!answer.held() && answer.outcome != "finding")) {
      unreached_[what] = answer.outcome == "too large"
                             ? "they do not fit in the free memory, or the reference costs too much"
                             : fmt::format("{:.100}", last_line(answer.message));
      continue;
    }
    unreached_.erase(what);
    Examined examined = counted(tried);
    if (answer.held()) examined.examination.checks.push_back(what.substr(0, what.find(" in ")));
    return {std::move(examined)};
  }
  return {};
}

std::vector<Examined> HostedTester::try_rows(const std::string& what, double elements, DType dtype,
                                             std::int64_t turn) {
  unreached_[what] = "the reference has no independent rows that may be so many";
  return try_at_size(what, at_size_.past(elements, dtype, turn), turn);
}

std::vector<Examined> HostedTester::try_past_2_31() {
  const DType narrowest =
      std::ranges::min(generator_.dtypes, {}, [](DType t) { return size_of(t); });
  // Whole rows lie past the limit, so that an offset overflows at a row's start.
  return try_rows(kLargeOffsets, 0x1p31 + 0x1p22, narrowest, 0);
}

void HostedTester::plan_configurations() {
  if (is_ruined_) return;
  unreached_.erase(kConfigurations);
  Case none;
  const std::vector<std::string> names = host_.ask({"configurations"}, none).names;
  if (names.empty()) return;
  // Odd, and past two tiles of 128 if the reference can afford that.
  std::optional<Block> block;
  for (const std::int64_t size : {259, 131, 67, 35, 19, 11, 3}) {
    const Scalars aims = uniform_aims(generator_.signature, size, 2);
    Draw draw(generator_.seed, "configurations");
    const auto scalars = scalars_near(generator_.signature, aims, {}, draw, 0);
    if (!scalars) continue;
    block = {generator_.dtypes.front(), *scalars, {}, std::string(kStyles[0])};
    if (generator_.signature.elements(*scalars) < kUsualCost / 16 &&
        host_.cost(generator_.make_case(0, *block)) < kUsualCost)
      break;
  }
  all_configurations_ = std::ssize(names);
  if (!block || generator_.signature.elements(block->scalars) > kUsualCost) {
    unreached_[kConfigurations] = "the fixed sizes are too large to run each";
    all_configurations_ = 0;
    return;
  }
  for (const std::string& name : names) {
    configurations_.push_back(*block);
    configurations_.back().probe = fmt::format("{} {}", kConfiguration, name);
  }
}

void HostedTester::try_configuration(std::vector<Examined>& all) {
  const Tried tried = ask(generator_.make_case(0, configurations_.front()), kNoLimit);
  configurations_.pop_front();
  if (tried.answer.outcome != "finding" && tried.answer.probe.empty()) return;
  ++judged_configurations_;
  all.push_back(counted(tried));
  all.back().examination.is_extra = true;
  if (tried.answer.held()) all.back().examination.tally.cases = 0;
}

/// The block is the largest whose first case the reference can afford. Returns that case's result
/// if it is the one at `position`.
std::optional<HostedTester::Tried> HostedTester::open_block(std::int64_t number,
                                                            std::int64_t position) {
  if (open_.is_new && open_.block && !open_.seconds.empty()) {
    compile_seconds_ += open_.seconds.front() - std::ranges::min(open_.seconds);
    compiled_.push_back(*open_.block);
  }
  if (!compiled_.empty() && number >= generator_.first_blocks() && leaves_out_a_shape()) {
    open_ = {number, compiled_[number % compiled_.size()], false};
    return std::nullopt;
  }
  const Signature& signature = generator_.signature;
  const bool can_be_smaller = std::ranges::any_of(
      signature.sizes, [&](const auto& name) { return !signature.fixed.contains(name); });
  for (int attempt = can_be_smaller ? 0 : kSmallerAttempts; attempt <= kSmallerAttempts;
       ++attempt) {
    Block block = generator_.block(number, attempt);
    if (attempt == kSmallerAttempts) block = at_size_.as_copies(block);
    const double limit = attempt < kSmallerAttempts
                             ? kUsualCost
                             : static_cast<double>(available_memory()) / kBytesForACost;
    if (signature.elements(block.scalars) > limit || too_large_.contains(block.scalars)) continue;
    open_ = {number, block};
    Case first = without_known_causes(generator_.make_case(number * kCasesInABlock, block));
    std::optional<Tried> tried;
    if (position == 0) tried = ask(first, limit);
    const Answer answer =
        tried ? tried->answer : host_.ask({.action = "cost", .most_cost = limit}, first);
    if (answer.outcome != "too large") return tried;
    if (attempt == kSmallerAttempts) too_large_.insert(block.scalars);
  }
  open_ = {number, std::nullopt};
  return std::nullopt;
}

std::vector<Examined> HostedTester::try_small(std::int64_t number, std::int64_t position) {
  std::optional<Tried> tried = open_.number == number ? std::nullopt : open_block(number, position);
  if (!open_.block) {
    return {{{{generator_.dtypes[number % generator_.dtypes.size()]}},
             {.tally = {.out_of_memory = 1}}}};
  }
  if (!tried)
    tried = ask(without_known_causes(
                    generator_.make_case(number * kCasesInABlock + position, *open_.block)),
                kNoLimit);
  std::vector<Examined> all{counted(*tried)};
  if (!tried->answer.held()) return all;
  open_.seconds.push_back(tried->answer.seconds);
  // Two blocks in seven, which makes it every type's.
  if (position == 0 && number % 7 < 2) check_reference(tried->c, all.front().examination);
  if (position == number / std::ssize(generator_.dtypes) % kCasesInABlock)
    try_derivative(*tried, kSecondOrder, all);
  if (position == 0 && tried->c.dtype == generator_.widest() && (number < 12 || number % 7 < 3)) {
    try_derivative(*tried, kForwardMode, all);
  }
  return all;
}

std::vector<Examined> HostedTester::try_large(const Ladder::Climb& climb, std::int64_t index) {
  if (!climb.is_early && leaves_out_a_shape()) return {};
  std::vector<Block> blocks = ladder_.blocks(climb);
  if (const auto far = ladder_.pair_out_of_reach(climb)) {
    if (auto few = at_size_.affordable(*far, climb.group))
      blocks.insert(blocks.begin(), std::move(*few));
  }
  return try_falling(blocks, index);
}

std::vector<Examined> HostedTester::try_falling(std::span<const Block> blocks, std::int64_t index) {
  std::vector<Examined> all;
  for (const Block& block : blocks) {
    Tried tried = ask(without_known_causes(generator_.make_case(index, block)), 2 * kMostCost);
    Answer& answer = tried.answer;
    // A refusal of a view is for the small cases to report, and says nothing of the size.
    if (answer.outcome == "too large" || (answer.outcome == "refused" && Copies::of(tried.c)) ||
        (answer.is_refusal && !tried.c.conduct.layouts.empty()))
      continue;
    const auto size_of = [&](const std::string& name) {
      return std::get<std::int64_t>(block.scalars.at(name));
    };
    const std::string longest = std::ranges::max(generator_.signature.sizes, {}, size_of);
    const bool is_unusual = size_of(longest) > kLargestUsualSize;
    if (answer.is_refusal && is_unusual) {
      answer = {.outcome = "declined", .message = last_line(answer.message)};
      std::int64_t& limit = limits_.try_emplace(longest, size_of(longest)).first->second;
      limit = std::min(limit, size_of(longest));
    }
    all.push_back(counted(tried));
    if (answer.held()) {
      compile_seconds_ += answer.seconds;
      try_derivative(tried, kSecondOrder, all);
      if (block.dtype == generator_.widest()) try_derivative(tried, kForwardMode, all);
    }
    if (answer.outcome != "declined" || !is_unusual) break;
  }
  return all;
}

/// What holds is added to the plain case's examination, which is the last of `all`.
void HostedTester::try_derivative(const Tried& plain, const std::string& derivative,
                                  std::vector<Examined>& all) {
  // It would only repeat what is known to be wrong in the function itself.
  const bool is_wrong =
      all.back().examination.finding ||
      std::ranges::any_of(known_, [](const auto& known) { return known[0] == kValuesCheck; });
  if (is_wrong || is_ruined_ || plain.answer.is_random || Copies::of(plain.c) ||
      std::ranges::count(derivatives_, derivative) == 0)
    return;
  Case c = plain.c;
  const bool had_cotangents = std::erase_if(c.inputs, [](const auto& input) {
                                return input.first.starts_with(kCotangent);
                              }) > 0;
  const bool is_empty =
      std::ranges::any_of(c.inputs, [](const auto& input) { return input.second.size() == 0; });
  if (is_empty || c.outputs.empty() || !had_cotangents) return;
  c.conduct = {.style = c.conduct.style, .aliases = c.conduct.aliases, .derivative = derivative};

  const Tried tried = ask(std::move(c), 2 * kMostCost);
  const Answer& answer = tried.answer;
  if (answer.held()) {
    judged_derivatives_.insert(derivative);
    Examination& examination = all.back().examination;
    examination.checks.push_back(derivative);
    if (derivative != kSecondOrder) return;
    Examination more = examination_of(tried);
    more.tally.cases = 0;
    examination.tally += more.tally;
    examination.outputs.merge(more.outputs);
  } else if (answer.outcome == "refused" || answer.check == kErrorCheck) {
    // An error is an honest way not to offer a derivative.
    if (judged_derivatives_.contains(derivative)) return;
    std::erase(derivatives_, derivative);
    not_run_.push_back(fmt::format("{}, for which the {} says {:.100}", derivative,
                                   answer.outcome == "refused" ? "reference" : "kernel",
                                   last_line(answer.message)));
  } else if (answer.outcome == "finding" && answer.check != kInputsCheck) {
    all.push_back(counted(tried));
    all.back().examination.tally = {};
    all.back().examination.is_extra = true;
  }
}

}  // namespace backcheck::harness
