// cuSPARSE takes sorted 2-D CSR without repeats or transposes, so each factor is brought to that
// form, a batch as one block-diagonal matrix. The product is then converted or masked if need be.
#include <list>

#include <backcheck/core/detail/sparse_checks.hpp>
#include <backcheck/cuda/baseline/sparse_sparse.hpp>

#include "common/numeric.cuh"
#include "segments/row_search.cuh"
#include "sparse_matmul/sparse_sparse/recipe.hpp"
#include "sparse_matmul/sparse_sparse/row_writer.cuh"
#include "spgemm.hpp"

namespace backcheck::gpu::baseline {
namespace {

using namespace sparse_sparse;

constexpr int kThreads = 256;

__global__ void count_terms(PlainCsr left, PlainCsr right, unsigned long long* total) {
  unsigned long long terms = 0;
  for (auto k = thread_in_grid(); k < left.entries; k += threads_in_grid()) {
    terms += right.offsets[left.columns[k] + 1] - right.offsets[left.columns[k]];
  }
  if (terms > 0) atomicAdd(total, terms);
}

template <class T>
__global__ void convert_product(PlainCsr product, IndexArray offsets, Work work,
                                void* new_offsets) {
  for (auto k = thread_in_grid(); k < product.entries; k += threads_in_grid()) {
    const RowWriter writer(work, row_of_entry(offsets, 0, product.rows, k));
    writer.put_column(k, product.columns[k]);
    writer.put_value(k, static_cast<const T*>(product.values)[k]);
  }
  if (new_offsets == nullptr) return;
  for (auto row = thread_in_grid(); row <= product.rows; row += threads_in_grid()) {
    put_index(new_offsets, work.result.has_wide_indices, row, offsets[row]);
  }
}

template <class T>
__global__ void mask_product(PlainCsr product, SortedEdges mask, T* out) {
  for (auto k = thread_in_grid(); k < mask.edge_count; k += threads_in_grid()) {
    const Link link = mask.links[k];
    const int end = product.offsets[mask.rows[k] + 1];
    const int low =
        first_at_least(product.columns, product.offsets[mask.rows[k]], end, link.neighbor);
    const bool is_there = low < end && product.columns[low] == link.neighbor;
    out[link.edge] = is_there ? static_cast<const T*>(product.values)[low] : T{0};
  }
}

/// Allocates `buffer` for the pieces that `carve` cuts, and returns them.
template <class Carve>
auto carve_new(DeviceBuffer& buffer, Carve carve) {
  Carver counter;
  carve(counter);
  buffer = DeviceBuffer(counter.bytes());
  Carver memory(buffer.bytes());
  return carve(memory);
}

/// A matrix or its transpose, with its pattern converted once.
class PlainFactor {
 public:
  PlainFactor(const SparseView& view, bool transposed, cudaStream_t stream) : values_(view.values) {
    const SparsePattern& pattern = view.pattern;
    Orientations forms;
    auto& form = transposed ? forms.transposed : forms.plain;
    form = carve_new(storage_, [&](Carver& memory) {
      room_ = memory.take<std::byte>(value_bytes());
      return Compressed::carve(memory, pattern, transposed, false);
    });
    DeviceBuffer scratch;
    compress(
        "pattern", pattern, forms,
        carve_new(scratch, [&](Carver& memory) { return CompressScratch::carve(memory, pattern); }),
        true, stream);
    matrix_ = *form;
    const bool is_usable = matrix_.sources == nullptr && is_wide_aligned(values_.data);
    csr_ = {matrix_.row_count,
            static_cast<int>(pattern.members() * (transposed ? pattern.rows() : pattern.cols())),
            read_back<int>(matrix_.offsets, matrix_.row_count, stream),
            matrix_.offsets,
            matrix_.columns,
            is_usable ? const_cast<void*>(values_.data) : room_};
    refresh(stream);
  }

  const PlainCsr& csr() const { return csr_; }
  std::size_t bytes() const { return storage_.size(); }

  void refresh(cudaStream_t stream) const {
    if (ordered_values(matrix_, values_, room_, stream) == csr_.values || csr_.entries == 0) return;
    check_status(
        cudaMemcpyAsync(room_, values_.data, value_bytes(), cudaMemcpyDeviceToDevice, stream),
        "aligning the values");
  }

 private:
  std::size_t value_bytes() const { return values_.shape.elements() * size_of(values_.dtype); }

  TensorView values_;
  DeviceBuffer storage_;
  void* room_ = nullptr;
  Compressed matrix_;
  PlainCsr csr_;
};

class PlainProduct {
 public:
  PlainProduct(cusparseHandle_t handle, const Product& product, std::span<const SparseView> inputs,
               const SparseResult& result, SpGemmSteps steps, cudaStream_t stream)
      : shape_(product.shape),
        result_(result),
        left_(inputs[product.left.input], product.left.is_transposed, stream),
        right_(inputs[product.right.input], product.right.is_transposed, stream),
        product_{left_.csr().rows, right_.csr().cols} {
    if (const std::int64_t count = terms(stream); count > 0) {
      const SpGemmInputs factors{handle, left_.csr(), right_.csr(),
                                 result.values.dtype == DType::float32 ? CUDA_R_32F : CUDA_R_64F,
                                 count};
      spgemm_ = steps == SpGemmSteps::values
                    ? reused_spgemm(factors)
                    : whole_spgemm(factors, steps == SpGemmSteps::all, stream);
      product_.entries = spgemm_->entries();
    }
    if (!result.indices) {
      keep_mask(inputs[product.like].pattern, stream);
    } else if (result.values.shape[0] != product_.entries) {
      throw InvalidArgument(product.name,
                            "room for " + std::to_string(product_.entries) + " entries",
                            std::to_string(result.values.shape[0]));
    }
    place_product(stream);
  }

  const char* algorithm() const { return spgemm_ ? spgemm_->algorithm() : "none"; }

  std::size_t bytes() const {
    return left_.bytes() + right_.bytes() + product_storage_.size() + mask_storage_.size() +
           (spgemm_ ? spgemm_->bytes() : 0);
  }

  void run(cudaStream_t stream) {
    if (spgemm_) {
      left_.refresh(stream);
      right_.refresh(stream);
      spgemm_->run(product_);
    }
    if (writes_in_place()) return;
    with_value_type(result_.values.dtype,
                    [&]<class T>(std::type_identity<T>) { finish<T>(stream); });
  }

 private:
  std::int64_t terms(cudaStream_t stream) const {
    const DeviceBuffer total(sizeof(unsigned long long));
    fill_bytes(total.data(), 0, total.size(), stream);
    count_terms<<<grid_for(left_.csr().entries, 64 * kThreads), kThreads, 0, stream>>>(
        left_.csr(), right_.csr(), total.data<unsigned long long>());
    check_launch("count_terms");
    return read_back<std::int64_t>(total.data(), 0, stream);
  }

  void keep_mask(const SparsePattern& pattern, cudaStream_t stream) {
    mask_ = carve_new(mask_storage_,
                      [&](Carver& memory) { return carve_entries(memory, pattern, kByRow); });
    DeviceBuffer scratch;
    sort_entries_into(
        pattern, kByRow, mask_,
        carve_new(scratch,
                  [&](Carver& memory) { return SortScratch::carve(memory, mask_.edge_count); }),
        stream);
    check_status(cudaStreamSynchronize(stream), "sorting the mask");
  }

  bool writes_in_place() const {
    return spgemm_ && result_.row_offsets && shape_.rank() == 2 &&
           result_.indices->dtype == DType::int32 && is_wide_aligned(result_.row_offsets->data) &&
           is_wide_aligned(result_.indices->data) && is_wide_aligned(result_.values.data);
  }

  void place_product(cudaStream_t stream) {
    if (writes_in_place()) {
      product_.offsets = static_cast<int*>(result_.row_offsets->data);
      product_.columns = static_cast<int*>(result_.indices->data);
      product_.values = result_.values.data;
      return;
    }
    const std::size_t offsets = product_.rows + std::size_t{1};
    product_ = carve_new(product_storage_, [&](Carver& memory) {
      return PlainCsr{product_.rows,
                      product_.cols,
                      product_.entries,
                      memory.take<int>(offsets),
                      memory.take<int>(product_.entries),
                      memory.take<std::byte>(product_.entries * size_of(result_.values.dtype))};
    });
    fill_bytes(product_.offsets, 0, offsets * sizeof(int), stream);
  }

  template <class T>
  void finish(cudaStream_t stream) const {
    if (result_.indices) {
      const Work work{.member_cols = static_cast<int>(shape_[shape_.rank() - 1]),
                      .result = ResultArrays::of(shape_, result_)};
      const IndexArray offsets({product_.offsets, DType::int32, {}});
      convert_product<T>
          <<<grid_for(std::max(product_.entries, product_.rows), kThreads), kThreads, 0, stream>>>(
              product_, offsets, work, result_.row_offsets ? result_.row_offsets->data : nullptr);
    } else {
      mask_product<<<grid_for(mask_.edge_count, kThreads), kThreads, 0, stream>>>(
          product_, mask_, static_cast<T*>(result_.values.data));
    }
    check_launch("finishing the product");
  }

  Shape shape_;
  SparseResult result_;
  PlainFactor left_;
  PlainFactor right_;
  std::unique_ptr<SpGemm> spgemm_;
  PlainCsr product_;
  DeviceBuffer product_storage_;
  SortedEdges mask_;
  DeviceBuffer mask_storage_;
};

}  // namespace

struct SparseSparse::State {
  SparseHandle handle;
  std::list<PlainProduct> products;

  State(const Recipe& recipe, const std::vector<SparseView>& inputs,
        const std::vector<SparseResult>& results, SpGemmSteps steps, cudaStream_t stream) {
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      detail::require_data(recipe.inputs[k].name, inputs[k]);
    }
    for (std::size_t k = 0; k < results.size(); ++k) {
      detail::require_data(recipe.products[k].name, results[k]);
    }
    check_nothing_is_pending();
    handle = make_handle(stream);
    for (std::size_t k = 0; k < results.size(); ++k) {
      products.emplace_back(handle.get(), recipe.products[k], inputs, results[k], steps, stream);
    }
    check_status(cudaStreamSynchronize(stream), "preparing SpGEMM");
  }
};

SparseSparse::SparseSparse(const SparseSparseArgs& args, cudaStream_t stream, SpGemmSteps steps) {
  check(args);
  state_ =
      std::make_unique<State>(recipe_for(args.x.pattern, args.y.pattern),
                              std::vector{args.x, args.y}, std::vector{args.out}, steps, stream);
}

SparseSparse::SparseSparse(const SparseSparseGradArgs& args, cudaStream_t stream,
                           SpGemmSteps steps) {
  check(args);
  SparseSparseGradPatterns patterns = patterns_of(args);
  patterns.pattern = GradientPattern::full;
  state_ = std::make_unique<State>(recipe_for(patterns), std::vector{args.x, args.y, args.out_grad},
                                   results_of(args), steps, stream);
}

SparseSparse::SparseSparse(SparseSparse&&) noexcept = default;
SparseSparse& SparseSparse::operator=(SparseSparse&&) noexcept = default;
SparseSparse::~SparseSparse() = default;

void SparseSparse::run(cudaStream_t stream) {
  check_nothing_is_pending();
  check_sparse(cusparseSetStream(state_->handle.get(), stream), "cusparseSetStream");
  for (PlainProduct& product : state_->products) product.run(stream);
}

std::size_t SparseSparse::bytes() const {
  std::size_t total = 0;
  for (const PlainProduct& product : state_->products) total += product.bytes();
  return total;
}

std::string SparseSparse::algorithms() const {
  std::string names;
  for (const PlainProduct& product : state_->products) {
    names += (names.empty() ? "" : ", ") + std::string(product.algorithm());
  }
  return names;
}

}  // namespace backcheck::gpu::baseline
