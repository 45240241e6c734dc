#include "peers.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <nlohmann/json.hpp>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/case_file.hpp>
#include <backcheck/reports/render.hpp>

namespace backcheck::bench {
namespace {

using nlohmann::json;
using reports::Verdict;

/// Compiling a workload can take minutes.
constexpr std::chrono::minutes kPatience{15};

std::filesystem::path make_folder() {
  std::string name = std::filesystem::temp_directory_path() / "backcheck-peers-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw DeviceError("cannot make the folder " + name);
  return name;
}

Arrays problem_arrays(const Problem& problem) {
  Arrays arrays{{"dtype", std::string(name_of(problem.dtype))}};
  for (const auto& [name, value] : problem.attributes)
    arrays["attribute." + name] = to_array(value);
  for (const auto& [name, tiled] : problem.values) {
    arrays["pool." + name] = tiled.pool;
    arrays["shape." + name] =
        Tensor::of_indices(DType::int64, {tiled.shape.begin(), tiled.shape.end()});
  }
  for (const auto& [name, slice] : sampled_parts(problem)) {
    arrays["run." + name] = to_array(slice->run);
    arrays["runs." + name] = Tensor::of_indices(DType::int64, slice->runs);
  }
  return arrays;
}

void judge_variant(PeerVariant& variant, const std::string& file, const Problem& problem,
                   SampleJudge& judge) {
  const Arrays results = read_npz(file);
  Tensors parts;
  for (const auto& [name, slice] : sampled_parts(problem)) {
    parts[name] = std::get<Tensor>(results.at(name))
                      .converted(problem.outputs.at(name).dtype)
                      .reshaped(slice->shape);
  }
  const auto complaint = judge.complaint(parts, peer_arithmetic(problem.dtype));
  variant.verdict = complaint ? Verdict::failed : Verdict::passed;
  if (!complaint) return;
  variant.note = *complaint;
  variant.samples_us.clear();
}

double median_or_worst(const PeerVariant& variant) {
  return variant.samples_us.empty() ? HUGE_VAL : reports::quantile(variant.samples_us, 0.5);
}

}  // namespace

std::vector<std::string> server_command(const std::string& python, const Options& options) {
  const auto program = options.program.empty() ? this_program() : options.program;
  const bool on_gpu = options.implementations.front()->device == DeviceKind::cuda;
  return {python, "-B", program.parent_path() / BACKCHECK_PEERS_FROM_PROGRAM / "serve.py",
          on_gpu ? "cuda:" + std::to_string(options.gpu_ordinal) : "cpu"};
}

Peers::Peers(const Options& options) : folder_(make_folder()) {
  try {
    process_ = std::make_unique<Subprocess>(server_command(options.python, options));
  } catch (const DeviceError& error) {
    why_absent_ = error.what();
  }
  const auto reply = ask(json{{"do", "greet"}}.dump());
  if (!reply) return;
  const json greeting = json::parse(*reply);
  libraries_ = greeting.value("libraries", libraries_);
  why_absent_ = greeting.value("absent", "");
}

Peers::~Peers() {
  process_.reset();
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::optional<std::string> Peers::ask(const std::string& request) {
  if (!why_absent_.empty()) return std::nullopt;
  process_->channel().send(request);
  auto reply = process_->channel().receive(std::chrono::steady_clock::now() + kPatience);
  if (!reply) why_absent_ = "the peers' process " + process_->stop(kTimeToExit);
  return reply;
}

std::vector<std::string> Peers::write_index_sets(const Problem& problem) {
  std::vector<std::string> names;
  names.reserve(problem.index_sets.size());
  for (const auto& set : problem.index_sets) names.push_back(set->name);
  if (names == written_names_) return written_files_;
  for (const std::string& file : std::exchange(written_files_, {})) std::filesystem::remove(file);
  for (const auto& set : problem.index_sets) {
    if (set->tensors.empty()) continue;
    written_files_.push_back(folder_ / ("indices-" + std::to_string(files_made_++) + ".npz"));
    write_npz(written_files_.back(), {set->tensors.begin(), set->tensors.end()});
  }
  written_names_ = names;
  return written_files_;
}

std::vector<PeerVariant> Peers::start(const std::string& op, const Problem& problem,
                                      SampleJudge& judge, int repeats) {
  if (!why_absent_.empty()) return {};
  write_npz(folder_ / "problem.npz", problem_arrays(problem));
  const auto reply = ask(json{
      {"do", "start"},
      {"operator", op},
      {"folder", folder_},
      {"index_sets", write_index_sets(problem)},
      {"repeats", repeats}}.dump());
  std::vector<PeerVariant> variants;
  for (const json& row : reply ? json::parse(*reply) : json::array()) {
    PeerVariant& variant =
        variants.emplace_back(PeerVariant{row.at("peers"), row.at("variant"), row.at("samples_us"),
                                          Verdict::skipped, row.at("note")});
    if (const std::string file = row.at("result"); !file.empty()) {
      judge_variant(variant, file, problem, judge);
    }
  }
  return variants;
}

std::vector<reports::Timing> Peers::finish(std::vector<PeerVariant> variants, int repeats) {
  const auto reply = ask(json{{"do", "finish"}, {"repeats", repeats}}.dump());
  if (!reply) return {{.name = "peers", .is_peer = true, .note = why_absent_}};
  const std::vector<std::vector<double>> again = json::parse(*reply);
  for (std::size_t i = 0; i < variants.size(); ++i) {
    auto& samples = variants[i].samples_us;
    if (!samples.empty()) samples.insert(samples.end(), again.at(i).begin(), again.at(i).end());
  }

  std::ranges::stable_sort(variants, {}, median_or_worst);
  std::vector<reports::Timing> timings;
  for (const PeerVariant& v : variants) {
    const std::string note = v.variant + (v.note.empty() ? "" : " (" + v.note + ")");
    for (const std::string& peer : v.peers) {
      const auto best = std::ranges::find(timings, peer, &reports::Timing::name);
      if (best == timings.end()) {
        timings.push_back({peer, true, v.verdict, note, v.samples_us});
      } else if (v.samples_us.empty()) {
        best->note += "; no time for " + note;
      }
    }
  }
  return timings;
}

}  // namespace backcheck::bench
