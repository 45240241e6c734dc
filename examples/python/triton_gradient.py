"""The gradient of a sum of copied messages, as a Triton kernel.

With no GPU, TRITON_INTERPRET=1 runs it on the CPU.
"""

import os

import torch
import triton
import triton.language as tl

import backcheck

EDGES = 256
FEATURES = 32


@triton.jit  # type: ignore[untyped-decorator]
def scatter(
    x_grad: tl.tensor,
    out_grad: tl.tensor,
    src_index: tl.tensor,
    dst_index: tl.tensor,
    edges: tl.tensor,
    width: tl.tensor,
    edge_block: tl.constexpr,
    feature_block: tl.constexpr,
) -> None:
    edge = tl.program_id(0) * edge_block + tl.arange(0, edge_block)[:, None]
    feature = tl.program_id(1) * feature_block + tl.arange(0, feature_block)[None, :]
    src = tl.load(src_index + edge, mask=edge < edges, other=0).to(tl.int64)
    dst = tl.load(dst_index + edge, mask=edge < edges, other=0).to(tl.int64)
    inside = (edge < edges) & (feature < width)
    terms = tl.load(out_grad + dst * width + feature, mask=inside, other=0.0)
    tl.atomic_add(x_grad + src * width + feature, terms, mask=inside)


def gradient(
    *,
    src_index: torch.Tensor,
    dst_index: torch.Tensor,
    out_grad: torch.Tensor,
    outputs: dict[str, torch.Tensor],
) -> None:
    # The harness's own buffer lies between guard bands, so a missing mask would be found.
    x_grad = outputs["x_grad"].zero_()
    edges, width = len(src_index), x_grad.shape[1:].numel()
    grid = (triton.cdiv(edges, EDGES), triton.cdiv(width, FEATURES))
    if edges and width:
        scatter[grid](
            x_grad, out_grad.contiguous(), src_index, dst_index, edges, width, EDGES, FEATURES
        )


if __name__ == "__main__":
    is_interpreted = os.environ.get("TRITON_INTERPRET") == "1"
    result = backcheck.verify(
        "send_ue_recv_grad",
        gradient,
        framework="torch",
        device="cpu" if is_interpreted else "cuda",
        dtypes=["float32"],
        where={"message_op": "copy", "reduce_op": "sum"},
        # An atomic add of float32 flushes subnormals on a GPU.
        arithmetic="flush_to_zero",
        tile_sizes=[EDGES, FEATURES],
        cases=20 if is_interpreted else 2000,
        seed=1,
    )
    print(result)
    raise SystemExit(not result.passed)
