// An archive's checksums stop damaged bytes early, so its arrays are also changed whole.
#include <cstring>

#include <gtest/gtest.h>

#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/verify.hpp>
#include <backcheck/properties/builtin.hpp>
#include <backcheck/testing/files.hpp>

#include "files/npy.hpp"
#include "fuzzer.hpp"

namespace backcheck::fuzz {
namespace {

using namespace harness;
using enum DType;

constexpr std::int64_t kSmall = 300;

Tensor list(const std::vector<std::int64_t>& values) { return Tensor::of_indices(int64, values); }

/// The same bytes in another shape, as far as they go. It may be empty, with a vast side.
Tensor resized(Draw& draw, const Tensor& tensor) {
  std::vector<std::int64_t> sizes(tensor.shape().begin(), tensor.shape().end());
  const auto any_place = [&] { return sizes.begin() + draw.below(std::ssize(sizes)); };
  if (sizes.empty() || draw.percent(20)) sizes.insert(sizes.begin(), 1);
  *any_place() = draw.below(4);
  if (draw.percent(20)) sizes.erase(any_place());
  if (std::ranges::count(sizes, 0) > 0 && draw.percent(50)) {
    *std::ranges::max_element(sizes) = std::int64_t{1} << 40;
    *any_place() = 0;
  }
  Tensor result(tensor.dtype(), Shape(sizes));
  std::copy_n(tensor.bytes().begin(), std::min(tensor.bytes().size(), result.bytes().size()),
              result.bytes().begin());
  return result;
}

void mutate(Draw& draw, Arrays& arrays) {
  const auto any = [&] { return std::next(arrays.begin(), draw.below(std::ssize(arrays))); };
  const auto chosen = any();
  Array& array = chosen->second;
  auto* tensor = std::get_if<Tensor>(&array);
  const std::int64_t kind = draw.below(10);
  if (kind == 0 && arrays.size() > 1) {
    arrays.erase(chosen);
  } else if (kind == 1) {
    array = Array(any()->second);
  } else if (tensor == nullptr) {
    array =
        draw.one_of<std::string>({"", "csc", "coo", "bsr", "dia", "copy", "mean", "max", "first",
                                  "full", "out", "dst_count", "y_grad", "bfloat16", "int32"});
  } else if (kind == 2) {
    array = Tensor(draw.one_of<DType>({float64, float32, float16, int32, int64}), tensor->shape());
  } else if (kind < 6 || tensor->size() == 0) {
    array = resized(draw, *tensor);
  } else {
    const std::int64_t value = draw.one_of(awkward_integers());
    std::memcpy(tensor->bytes_at(draw.below(tensor->size())).data(), &value,
                size_of(tensor->dtype()));
  }
}

std::string describe_arrays(const Arrays& arrays) {
  Case shown;
  for (const auto& [name, array] : arrays) {
    if (const auto* tensor = std::get_if<Tensor>(&array)) shown.inputs[name] = *tensor;
    if (const auto* text = std::get_if<std::string>(&array)) shown.attributes.set(name, *text);
  }
  return describe(shown);
}

void fuzz_arrays(const std::vector<Arrays>& samples, int usual_rounds,
                 const std::function<void(const std::filesystem::path&)>& read) {
  const testing::ScratchFolder folder;
  const auto path = folder.path() / "a.npz";
  Draw draw = test_draw();
  int taken = 0;
  for (std::int64_t round = rounds(usual_rounds); round > 0; --round) {
    Arrays arrays = samples[draw.below(std::ssize(samples))];
    try {
      do {
        mutate(draw, arrays);
      } while (draw.percent(40));
      write_npz(path, arrays);
      read(path);
      ++taken;
    } catch (const InvalidArgument&) {
      continue;
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    ASSERT_FALSE(::testing::Test::HasFailure()) << describe_arrays(arrays);
  }
  EXPECT_GT(taken, usual_rounds / 20);
}

std::vector<Arrays> matrices() {
  const Tensor shape = list({2, 4});
  const Tensor data(float32, {3}, {1, 2, 3});
  const Tensor pairs(int32, {2, 3}, {0, 1, 1, 2, 0, 3});
  return {{{"format", "csr"},
           {"shape", shape},
           {"data", data},
           {"indptr", list({0, 1, 3})},
           {"indices", list({2, 0, 3})}},
          {{"format", "coo"}, {"shape", shape}, {"data", data}, {"coords", pairs}},
          {{"shape", shape}, {"data", data}, {"row", list({0, 1, 1})}, {"col", list({2, 0, 3})}},
          {{"format", "bsr"},
           {"shape", shape},
           {"data", Tensor(float64, {1, 2, 2})},
           {"indptr", list({0, 1})},
           {"indices", list({1})}},
          {{"format", "dia"}, {"shape", shape}, {"data", pairs}, {"offsets", list({-1, 1})}},
          {{"edge_index", pairs}, {"edge_weight", data}},
          {{"src", shape}, {"dst", shape}},
          {{"arr_0", pairs}}};
}

TEST(Fuzz, Npy) {
  const testing::ScratchFolder folder;
  std::vector<std::string> samples{format_npy(Tensor(float16, {2, 3}, {-1, 0, -2, -3, 0, 4})),
                                   format_npy(Tensor(int32, {3, 2}, {1, 0, 2, 3, 0, 4})),
                                   format_npy(Tensor(float64, {0, 3})), format_npy("mean")};
  for (const auto& [from, to] : {std::pair("False", "True "), std::pair("<f2", ">i2")}) {
    samples.push_back(samples[0]);
    samples.back().replace(samples[0].find(from), std::strlen(from), to);
  }
  fuzz_bytes(samples, {"True", "|u1", ">u8", "<U0", "|S3", "|O", "[(", "1, ", "0, ", "L"}, 4000,
             [&](const std::string& bytes) {
               const auto path = folder.write("a.npy", bytes);
               const Array array = read_npy(path);
               EXPECT_TRUE(read_npy(folder.write("b.npy", format_npy(array))) == array);
               if (std::holds_alternative<Tensor>(array)) expect_well_formed(read_pattern(path));
             });
}

TEST(Fuzz, ADamagedArchiveIsRefusedOrReadRight) {
  const testing::ScratchFolder folder;
  const Arrays original = matrices()[5];
  write_npz(folder.path() / "a.npz", original);
  fuzz_bytes(
      {testing::read_file(folder.path() / "a.npz")},
      {"PK\1\2", "PK\6\7", "\377\377\377\177", "\10"}, 2000, [&](const std::string& bytes) {
        for (const auto& [name, array] : read_npz(folder.write("b.npz", bytes))) {
          EXPECT_TRUE(array == original.at("edge_index") || array == original.at("edge_weight"));
        }
      });
}

TEST(Fuzz, MatricesInArchives) {
  fuzz_arrays(matrices(), 1500,
              [](const std::filesystem::path& path) { expect_well_formed(read_pattern(path)); });
}

/// What is taken must be safe to compute, since the references check no index.
TEST(Fuzz, CaseFiles) {
  const Registry registry = properties::builtin_registry();
  const testing::ScratchFolder folder;
  std::vector<Arrays> samples;
  for (const Operator* op : registry.operators()) {
    VerifyOptions options{.seed = test_draw().bits()};
    for (std::int64_t index = 0; index < 6; ++index) {
      options.where = {};
      for (const Setting& size : op->settings) {
        const bool is_free = size.is_attribute || (size.name == "batch" && index % 2 == 0);
        if (size.domain == Domain::count && !is_free) options.where.add(size.name + "=2,3");
      }
      const Case c = generate_case(*op, options, index).c;
      if (c.input_elements() > kSmall) continue;
      write_case(folder.path() / "a.npz", {op, c, "cpu"});
      samples.push_back(read_npz(folder.path() / "a.npz"));
    }
  }
  fuzz_arrays(samples, 2500, [&](const std::filesystem::path& path) {
    const auto [op, c, implementation, described] = read_case(path, registry);
    const auto specs = requested_specs(*op, c);
    for (const auto& [name, spec] : specs) {
      if (std::ranges::any_of(spec.shape, [](std::int64_t side) { return side > kSmall; })) return;
    }
    Expected expected;
    ASSERT_NO_THROW(expected = op->expect(c, Arithmetic::contract(c.dtype)));
    for (const auto& [name, spec] : specs) EXPECT_TRUE(expected.at(name).spec == spec) << name;
  });
}

}  // namespace
}  // namespace backcheck::fuzz
