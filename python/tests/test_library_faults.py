"""The smallest cases of docs/libraries.md, on the libraries alone.

A failure here means that a library has changed: update the page, and let the adapter take the cases
that it declined.
"""

from math import inf, isnan, nan

import pytest


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def paddle():
    return pytest.importorskip("paddle")


@pytest.fixture
def mindspore():
    return pytest.importorskip("mindspore")


def test_torch_counts_an_excluded_start_among_the_ties(torch):
    messages = torch.tensor([0.0, -1.0], requires_grad=True)
    index = torch.tensor([0, 0])
    torch.zeros(1).scatter_reduce(0, index, messages, "amax", include_self=False).sum().backward()
    assert messages.grad.tolist() == [0.5, 0]


def test_torch_sums_a_float16_vector_in_float16(torch):
    ones = torch.ones(5000, dtype=torch.float16)
    assert ones.new_zeros(1).index_add(0, torch.zeros(5000, dtype=torch.int64), ones) == 2048


def test_torch_sums_the_bias_gradient_of_layer_norm_in_bfloat16(torch):
    x = torch.ones(600, 2, dtype=torch.bfloat16)
    weight, bias = x.new_ones(2), x.new_zeros(2).requires_grad_()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.nn.functional.layer_norm(x, (2,), weight, bias).sum().backward()
    torch.set_num_threads(threads)
    assert bias.grad.tolist() == [256, 256]


def test_torch_sums_the_gradient_of_attention_s_values_in_bfloat16(torch):
    q, k = (torch.zeros(1, 1, rows, 8, dtype=torch.bfloat16) for rows in (65536, 1))
    v = torch.ones_like(k, requires_grad=True)
    out = torch.nn.functional.scaled_dot_product_attention(q, k, v)
    out.backward(torch.full_like(out, 0.75))
    assert v.grad[0, 0, 0, 0] > 1.1 * 49152


def test_torch_reads_past_a_broadcast_row_for_its_median(torch):
    column = torch.tensor([1.0, 2, 2, 2, 2])[:1]
    assert column.expand(1, 5).median(1).values == 2


def test_torch_reads_the_factors_of_a_16_bit_addmm_whose_alpha_is_0(torch):
    one = torch.ones(1, 1)
    assert torch.addmm(one, one * nan, one, alpha=0) == 1
    assert isnan(torch.addmm(one.half(), one.half() * nan, one.half(), alpha=0))


def test_torch_multiplies_a_cotangent_by_a_beta_of_0(torch):
    one, bias = torch.ones(1, 1), torch.ones(1, 1, requires_grad=True)
    torch.addmm(bias, one, one, beta=0).backward(one * inf)
    assert isnan(bias.grad)


def test_torch_rounds_beta_to_bfloat16_beside_an_empty_product(torch):
    bias = torch.full((1, 1), 3, dtype=torch.bfloat16)
    x, y = bias.new_zeros(1, 0), bias.new_zeros(0, 1)
    assert (bias.float() * 1.0039).bfloat16() == 3.015625
    assert torch.addmm(bias, x, y, beta=1.0039) == 3


def test_pyg_counts_its_start_among_the_ties(torch):
    pytest.importorskip("backcheck.adapters.pyg")
    from torch_geometric.utils import scatter

    message = torch.zeros(1, requires_grad=True)
    scatter(message, torch.tensor([0]), reduce="max").sum().backward()
    assert message.grad == 0.5


def test_paddle_rounds_the_scalars_of_a_float64_addmm_to_float32(paddle):
    one = paddle.ones([1, 1], "float64")
    assert paddle.addmm(one, one, one, beta=0.1, alpha=0.0).item() == 0.10000000149011612


def test_paddle_multiplies_by_a_scalar_of_0(paddle):
    x, y = paddle.zeros([1, 0]), paddle.zeros([0, 1])
    assert isnan(paddle.addmm(paddle.full([1, 1], nan), x, y, beta=0.0).item())


def test_paddle_adds_to_a_divisor(paddle):
    tiny, node = paddle.to_tensor([[1e-12]]), paddle.to_tensor([0])
    assert paddle.geometric.send_ue_recv(tiny, tiny, node, node, "div").item() == pytest.approx(0.5)


def test_paddle_keeps_a_nan_only_from_the_first_edge(paddle):
    x, dst = paddle.to_tensor([[nan], [1.0]]), paddle.to_tensor([0, 0])
    first, second = (
        paddle.geometric.send_u_recv(x, paddle.to_tensor(src), dst, "max", 1).item()
        for src in ([0, 1], [1, 0])
    )
    assert isnan(first)
    assert second == 1


def test_paddle_drops_the_feature_axis_of_a_graph_with_no_edges(paddle):
    none = paddle.zeros([0], "int64")
    assert list(paddle.geometric.send_u_recv(paddle.ones([1, 2]), none, none, "sum", 3).shape) == [
        3
    ]


def test_jax_flushes_an_operand_under_max():
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("cpu")[0]):
        message = jax.numpy.array([1e-38]) * jax.numpy.array([1e10])
        assert jax.ops.segment_max(message, jax.numpy.array([0]), 1) == 0


def test_mindspore_divides_by_zero_by_the_sign_of_the_dividend(mindspore):
    quotients = mindspore.Tensor([1.0, nan]) / mindspore.Tensor([-0.0, 0.0])
    assert quotients.tolist() == [inf, -inf]


def test_mindspore_starts_max_from_a_finite_number_and_drops_nan(mindspore):
    messages, dst = mindspore.Tensor([-inf, nan, 1.0]), mindspore.Tensor([0, 1, 1])
    out = mindspore.ops.unsorted_segment_max(messages, dst, 2)
    assert out.tolist() == [pytest.approx(-3.4028235e38), 1]


def test_mindspore_sums_float16_segments_in_float16(mindspore):
    ones, dst = mindspore.ops.ones(5000, mindspore.float16), mindspore.Tensor([0] * 5000)
    assert mindspore.ops.unsorted_segment_sum(ones, dst, 1).item() == 2048


def test_mindspore_rounds_the_scalars_of_a_float64_addmm_to_float32(mindspore):
    one = mindspore.ops.ones((1, 1), mindspore.float64)
    assert mindspore.ops.addmm(one, one, one, beta=0.1, alpha=0.0).item() == 0.10000000149011612


@pytest.fixture
def torch_on_gpu(torch):
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    with torch.device("cuda"):
        yield torch


def test_torch_counts_a_mean_s_messages_in_bfloat16_on_a_gpu(torch_on_gpu):
    torch = torch_on_gpu
    messages = torch.zeros(263, dtype=torch.bfloat16, requires_grad=True)
    index = torch.zeros(263, dtype=torch.int64)
    messages.new_zeros(1).scatter_reduce(0, index, messages, "mean", include_self=False).backward()
    assert messages.grad[0] == 1 / 256


@pytest.mark.parametrize(
    ("convert", "dtype", "tile"),
    [
        ("to_sparse", "float32", 16),
        ("to_sparse", "float64", 16),
        ("to_sparse_csr", "float64", 64),
        ("to_sparse_csr", "float32", 128),
        ("to_sparse_csr", "bfloat16", 128),
    ],
)
def test_torch_loses_a_product_past_65535_tiles_of_columns_on_a_gpu(
    torch_on_gpu, convert, dtype, tile
):
    torch = torch_on_gpu
    one = torch.ones(1, 1, dtype=getattr(torch, dtype))
    for columns in (65_535 * tile, 65_535 * tile + 1):
        y = one.new_ones(1, columns)
        is_right = torch.equal(torch.sparse.mm(getattr(one, convert)(), y), y)
        assert is_right == (columns == 65_535 * tile)


def test_torch_reads_a_row_that_no_coo_entry_names_on_a_gpu(torch_on_gpu):
    torch = torch_on_gpu
    x = torch.sparse_coo_tensor(torch.tensor([[0], [1]]), torch.zeros(1), (1, 2))
    assert isnan(torch.sparse.mm(x, torch.tensor([[-inf, 0], [0, 0]]))[0, 0])


def test_torch_reads_the_factors_of_any_addmm_whose_alpha_is_0_on_a_gpu(torch_on_gpu):
    torch = torch_on_gpu
    x, y = torch.zeros(2, 2).double(), torch.tensor([[0, nan], [0, 0]]).double()
    assert isnan(torch.addmm(x.new_zeros(2), x, y, alpha=0)[0, 1])
