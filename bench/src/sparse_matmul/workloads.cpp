#include "graphs.hpp"
#include "large/cases.hpp"
#include "sparse_matmul/problems.hpp"

namespace backcheck::bench {
namespace {

struct Source {
  std::string name;
  std::int64_t rows;
  std::int64_t cols;
  std::function<EdgeList()> draw;
};

Source rmat(const std::string& name, int nodes_log2, std::int64_t rows, std::int64_t draws) {
  return {name, rows, rows, [=] {
            EdgeList entries = rmat_graph(nodes_log2, draws);
            for (std::int64_t& row : entries.src) row %= rows;
            for (std::int64_t& col : entries.dst) col %= rows;
            return entries;
          }};
}

Source uniform(const std::string& name, std::int64_t rows, std::int64_t draws) {
  return {name, rows, rows, [=] { return uniform_graph(rows, draws); }};
}

Source twins(std::int64_t rows) {
  return {std::to_string(rows) + " rows of one entry", rows, rows,
          [=] { return twin_graph(rows, rows); }};
}

/// Row 0 has an entry in kLongSum columns, and the rows of those numbers have one in `column`.
Source through(const std::string& name, std::int64_t column) {
  return {name, kLongSum + 2, kLongSum + 2, [=] {
            EdgeList entries;
            for (std::int64_t i = 1; i <= kLongSum; ++i) {
              entries.src.insert(entries.src.end(), {0, i});
              entries.dst.insert(entries.dst.end(), {i, column});
            }
            return entries;
          }};
}

Source arrow() { return through("a dense row and column", 0); }
/// Its square has one entry.
Source diamond() { return through("a dense row that meets a dense column", kLongSum + 1); }

/// Its square takes 17 * 512^3 products, of which the last block's come after the first 2^31.
Source dense_blocks() {
  constexpr std::int64_t kSide = 512;
  constexpr std::int64_t kRows = 17 * kSide;
  return {"17 dense blocks of 512", kRows, kRows, [] {
            EdgeList entries;
            for (std::int64_t k = 0; k < kRows * kSide; ++k) {
              entries.src.push_back(k / kSide);
              entries.dst.push_back(k / (kSide * kSide) * kSide + k % kSide);
            }
            return entries;
          }};
}

class WorkloadList {
 public:
  explicit WorkloadList(std::vector<DType> dtypes) : dtypes_(std::move(dtypes)) {}

  void add_with_dense(const std::string& suite, const Source& source, const Positions& widths) {
    for (const std::int64_t width : widths) {
      const std::string name = source.name + "-" + std::to_string(width);
      const auto times_dense = [=](const NamedCsr& x, const ProductCall& call) {
        return sparse_dense_problem(x, width, call);
      };
      add("matmul_csr_dense", SparseFormat::csr, suite, name, source, times_dense);
      add("matmul_coo_dense", SparseFormat::coo, suite, name, source, times_dense);
      add("masked_matmul_csr", SparseFormat::csr, suite, name, source,
          [=](const NamedCsr& mask, const ProductCall& call) {
            return masked_problem(mask, width, call);
          });
    }
  }

  void add_squares(const Source& source) {
    for (const auto& [op, format] : {std::pair("matmul_csr_csr", SparseFormat::csr),
                                     std::pair("matmul_coo_coo", SparseFormat::coo)}) {
      for (const bool is_full : {true, false}) {
        add(
            op, format, is_full ? "full" : "operand", source.name, source,
            [=](const NamedCsr& x, const ProductCall& call) {
              return sparse_sparse_problem(x, is_full, call);
            },
            is_full);
      }
    }
  }

  std::vector<Workload> all;

 private:
  void add(const std::string& op, SparseFormat format, const std::string& suite,
           const std::string& name, const Source& source,
           const std::function<Problem(const NamedCsr&, const ProductCall&)>& make,
           bool with_forward = true) {
    for (const DType dtype : dtypes_) {
      for (const bool is_backward : {true, false}) {
        if (!is_backward && !with_forward) continue;
        all.push_back({op + (is_backward ? "_grad" : ""), suite, name, dtype, [=, cache = cache_] {
                         const NamedCsr& matrix = cache->get(source.name, [&] {
                           return NamedCsr{source.name,
                                           Csr::of(source.draw(), source.rows, source.cols)};
                         });
                         return make(matrix, {format, dtype, is_backward});
                       }});
      }
    }
  }

  std::vector<DType> dtypes_;
  std::shared_ptr<LastMade<NamedCsr>> cache_ = std::make_shared<LastMade<NamedCsr>>();
};

void add_gpu_suites(WorkloadList& list) {
  constexpr std::int64_t kMillion = 1 << 20;
  const std::vector<Source> sources{
      rmat("rmat-169k", 18, 169'343, 1'166'243),
      rmat("rmat-1M", 20, kMillion, 16 * kMillion),
      uniform("uniform-1M", kMillion, 16 * kMillion),
      {"banded-1M", kMillion, kMillion, [] { return banded_graph(kMillion, 32, 64); }},
      uniform("uniform-4k", 4096, 1'800'000)};
  for (const Source& source : sources) {
    list.add_with_dense("patterns", source, {32, 128});
    list.add_with_dense("odd-widths", source, {1, 7, 100});
  }
  list.add_squares(uniform("uniform-262k", 262'144, 2 * kMillion));
  list.add_squares(rmat("rmat-32k", 15, 32'768, 262'144));
}

}  // namespace

std::vector<Workload> sparse_matmul_workloads(const Options& options, DeviceKind device) {
  WorkloadList list(chosen_types(options, {DType::float32}));
  if (device == DeviceKind::cuda) {
    add_gpu_suites(list);
  } else {
    list.add_with_dense("small", rmat("rmat-1k", 10, 1000, 8000), {32});
    list.add_squares(rmat("rmat-256", 8, 256, 1024));
  }
  for (const NamedPattern& input : options.inputs) {
    const Pattern& pattern = input.pattern;
    list.add_with_dense("real",
                        {input.name, pattern.rows, pattern.cols,
                         [&pattern] { return EdgeList{pattern.row, pattern.col}; }},
                        {32, 128, 256});
  }
  for (const auto& [op, name, dtype, row] : options.drawn) {
    if (op != "matmul_csr_dense") continue;
    WorkloadList own(chosen_types(options, {dtype}));
    const std::int64_t nodes = row.integer("nodes");
    own.add_with_dense("drawn", {name, nodes, nodes, [row] { return drawn_graph(row); }},
                       {row.integer("width")});
    std::ranges::copy_if(own.all, std::back_inserter(list.all),
                         [&](const Workload& workload) { return workload.op.starts_with(op); });
  }
  return list.all;
}

std::vector<LargeCase> sparse_matmul_large_cases() {
  using enum SparseFormat;
  using Make = std::function<Problem(const NamedCsr&, const ProductCall&)>;
  std::vector<LargeCase> all;
  const auto add = [&](const std::string& op, SparseFormat format, Tier tier, const Source& source,
                       const std::string& note, const Make& make) {
    const bool is_backward = op.ends_with("_grad");
    all.push_back({op, tier, source.name + note, [=](DType dtype) {
                     const NamedCsr matrix{source.name,
                                           Csr::of(source.draw(), source.rows, source.cols)};
                     return with_small_integers(make(matrix, {format, dtype, is_backward}));
                   }});
  };
  const auto add_with_dense = [&](const std::string& op, SparseFormat format, Tier tier,
                                  const Source& source, std::int64_t width) {
    const auto problem = op.starts_with("masked") ? masked_problem : sparse_dense_problem;
    add(op, format, tier, source, ", width " + std::to_string(width),
        [=](const NamedCsr& matrix, const ProductCall& call) {
          return problem(matrix, width, call);
        });
  };
  for (const auto& [op, format] : {std::pair<std::string, SparseFormat>("matmul_csr_dense", csr),
                                   {"matmul_coo_dense", coo},
                                   {"masked_matmul_csr", csr}}) {
    for (const std::string& pass : {op, op + "_grad"}) {
      add_with_dense(pass, format, Tier::offsets, twins(kManyRows), kWide);
      add_with_dense(pass, format, Tier::grid, twins(kLongIndexedSide), 2);
      if (pass != "masked_matmul_csr") add_with_dense(pass, format, Tier::long_sum, arrow(), 2);
    }
    // Its results at the entries sum along the width.
    add_with_dense(op.starts_with("masked") ? op : op + "_grad", format, Tier::long_sum, twins(2),
                   kLongSum);
  }
  const auto square = [](bool is_full) {
    return [=](const NamedCsr& x, const ProductCall& call) {
      return sparse_sparse_problem(x, is_full, call);
    };
  };
  for (const auto& [op, format] :
       {std::pair<std::string, SparseFormat>("matmul_csr_csr", csr), {"matmul_coo_coo", coo}}) {
    add(op, format, Tier::grid, twins(kLongIndexedSide), "", square(true));
    add(op, format, Tier::long_sum, diamond(), "", square(true));
    add(op + "_grad", format, Tier::grid, twins(kLongIndexedSide), ", full", square(true));
    add(op + "_grad", format, Tier::grid, twins(kLongIndexedSide), ", operand", square(false));
    add(op, format, Tier::products, dense_blocks(), "", square(true));
    add(op + "_grad", format, Tier::products, dense_blocks(), ", operand", square(false));
  }
  return all;
}

}  // namespace backcheck::bench
