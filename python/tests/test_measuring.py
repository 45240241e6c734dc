import numpy as np
import pytest
from kernels import scatter

import backcheck

COPY_SUM = {"message_op": "copy", "reduce_op": "sum"}


def audit_scatter(kernel):
    return backcheck.audit(
        "send_ue_recv_grad", kernel, dtypes="float32", where=COPY_SUM, cases=8, longest_sum=256
    )


def worst_ulps(result):
    return result.record["audits"][0]["worst"]["ulps"]


def test_an_audit_tells_a_wider_sum_from_a_narrower():
    def wide(*, x, out_grad, src_index, dst_index):
        x, out_grad = x.astype(float), out_grad.astype(float)
        sums = scatter(x=x, out_grad=out_grad, src_index=src_index, dst_index=dst_index)
        return sums.astype(np.float32)

    narrower, wider = audit_scatter(scatter), audit_scatter(wide)
    assert narrower.passed
    assert wider.passed
    assert worst_ulps(wider) <= 0.5 < worst_ulps(narrower)
    assert "send_ue_recv_grad on wide" in str(wider)
    worst = wider.record["audits"][0]["worst"]
    assert worst["replay_command"].startswith("backcheck.replay(")
    again = backcheck.audit("send_ue_recv_grad", wide, case=worst["case_file"])
    assert again.record["audits"][0]["input"] == worst["case_file"]
    assert worst_ulps(again) == worst["ulps"]


def test_an_audit_covers_the_float_types_by_default():
    result = backcheck.audit("send_ue_recv_grad", declines, cases=1, longest_sum=4)
    assert {audit["dtype"] for audit in result.record["audits"]} == {
        "float64",
        "float32",
        "float16",
    }
    assert result.verdict == "unsupported"
    assert result.record["named"] == [
        {"operator": "send_ue_recv_grad", "implementation": "declines"}
    ]


def test_an_audit_of_a_function_that_raises_fails():
    assert audit_scatter(lambda x: 1 / 0).verdict == "failed"


def cvm_grad(*, out_grad, cvm, lod, use_cvm):
    counts = cvm if lod is None else np.repeat(cvm, np.diff(lod), axis=0)
    return np.concatenate([counts, out_grad[:, 2:] if use_cvm else out_grad], axis=1)


def bench_cvm(kernel, **keywords):
    keywords = {"dtypes": "float32", "repeats": 3, "peers": False} | keywords
    return backcheck.bench("cvm_grad", kernel, **keywords)


def own_timings(result):
    return [measured["timings"][0] for measured in result.record["measurements"]]


def test_a_function_is_timed_beside_the_built_in_kernel():
    result = bench_cvm(cvm_grad)
    assert result.passed, result
    for measured in result.record["measurements"]:
        timings = {timing["name"]: len(timing["samples_us"]) for timing in measured["timings"]}
        assert timings == {"cvm_grad": 3, "cpu": 3}


def declines(**_):
    raise backcheck.Unsupported("not today")


@pytest.mark.parametrize(
    ("kernel", "verdict", "note"),
    [
        (lambda **arguments: cvm_grad(**arguments) + 1, "failed", "x_grad["),
        (lambda: 1 / 0, "failed", "ZeroDivisionError"),
        (declines, "unsupported", "not today"),
    ],
)
def test_a_function_that_is_not_right_gets_no_time(kernel, verdict, note):
    result = bench_cvm(kernel)
    assert result.verdict == verdict
    assert all(note in own["note"] and not own["samples_us"] for own in own_timings(result))


def test_ctrl_c_ends_a_benchmark():
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bench_cvm(interrupted)


def test_a_pattern_that_matches_no_workload_is_an_error():
    with pytest.raises(ValueError, match="no workload matches"):
        bench_cvm(cvm_grad, workloads="nothing")
