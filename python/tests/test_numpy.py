"""What differs between NumPy's versions, and so is also run on the oldest."""

from pathlib import Path

import numpy as np
import pytest
from kernels import verify_scatter

import backcheck


def test_a_right_kernel_that_fills_its_outputs_passes():
    def fills(*, src_index, dst_index, out_grad, outputs):
        outputs["x_grad"][...] = 0
        np.add.at(outputs["x_grad"], src_index, out_grad[dst_index])

    result = verify_scatter(fills)
    assert result.passed, result


def test_a_case_of_check_is_saved_and_replayed_and_a_pointer_to_it_is_named():
    def check(kernel, **keywords):
        return backcheck.check(kernel, lambda x: 2 * x, "x: nograd float32[N]", **keywords)

    assert not check(lambda x: 3 * x, seed=1).passed
    (file,) = Path().rglob("*.npz")
    assert check(lambda x: x + x, replay=file).passed
    file.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 9\n")
    with pytest.raises(ValueError, match="this is a Git LFS pointer"):
        check(lambda x: x + x, replay=file)
