"""Checks cut-cross-entropy on a GPU. It needs `pip install cut-cross-entropy`."""

import torch.nn.functional as F
from cut_cross_entropy import linear_cross_entropy
from kernel_suite import Kernel, main

KERNELS = {
    "cut_cross_entropy": Kernel(
        "x: [N, D], w: [V, D], target: int64[N] in [0, V) or -100",
        # By default it leaves small gradients out, on purpose.
        lambda x, w, target: linear_cross_entropy(x, w, target, filter_eps=None),
        lambda x, w, target: F.cross_entropy(x @ w.T, target),
        dtypes=["bfloat16", "float16"],
    )
}

if __name__ == "__main__":
    main(KERNELS)
