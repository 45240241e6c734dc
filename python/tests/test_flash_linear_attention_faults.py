"""flash-linear-attention's fault in docs/libraries.md, without backcheck."""

import pytest

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs a GPU", allow_module_level=True)
token_shift = pytest.importorskip("fla.modules.token_shift").token_shift


def test_token_shift_cannot_launch_65536_sequences():
    x = torch.ones(65536, 1, 1, device="cuda")
    assert (token_shift(x[1:]) == -1).all()
    with pytest.raises(RuntimeError, match="invalid argument"):
        token_shift(x)
