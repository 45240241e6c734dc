import subprocess
import sys

import numpy as np
import pytest

from backcheck import _frameworks

NAMES = ["numpy", "torch", "jax", "paddle"]
DTYPES = ["float64", "float32", "float16", "bfloat16", "int32", "int64"]


@pytest.fixture(params=NAMES)
def framework(request):
    pytest.importorskip(request.param)
    return _frameworks.load(request.param)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_values_come_back_as_they_went(framework, dtype, shape):
    values = (np.arange(np.prod(shape), dtype=np.float64) - 3).reshape(shape)
    array = framework.from_numpy(values, dtype)
    assert framework.owns(array)
    assert _frameworks.name_of_framework(array) == framework.name
    assert (framework.dtype_of(array), framework.device_of(array)) == (dtype, "cpu")
    back = framework.to_numpy(array)
    assert (back.shape, back.dtype.name) == (shape, "float32" if dtype == "bfloat16" else dtype)
    assert back.tolist() == values.tolist()


def test_64_bits_survive_arithmetic_inside_the_scope(framework):
    with framework.scope():
        array = framework.from_numpy(np.array([1 + 2.0**-50]))
        assert framework.to_numpy(array + array).tolist() == [2 + 2.0**-49]


@pytest.mark.parametrize(
    ("name", "device", "message"),
    [
        ("pytorch", None, "expected one of numpy, torch"),
        ("torch", "gpu", "expected cpu, cuda or cuda:N"),
        ("numpy", "cuda", "name a framework"),
        ("cupy", "cpu", "use the device cuda"),
    ],
)
def test_a_wrong_choice_says_what_to_change(name, device, message):
    with pytest.raises(ValueError, match=message):
        _frameworks.load(name, device)


def test_a_missing_framework_is_named_with_its_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ModuleNotFoundError, match="pip install cupy"):
        _frameworks.load("cupy")


def test_importing_the_package_loads_no_framework_and_no_native_code():
    script = "import sys, backcheck; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "jax", "paddle", "cupy", "backcheck._native"} & set(loaded)
