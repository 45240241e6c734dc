import json
import threading
import unittest

import numpy as np
import numpy_gradient
import pytest
from kernels import SMALL, loses_repeats, scatter, verify_scatter

import backcheck

OP = "send_ue_recv_grad"
LINEAR = {"message_op": ["add", "mul"], "reduce_op": ["sum", "mean"]}


def test_a_right_gradient_passes_every_check():
    result = backcheck.verify(
        OP, numpy_gradient.gradient, dtypes=[np.float32, "float64"], where=LINEAR, cases=120, seed=1
    )
    assert result.passed, result
    (run,) = result.record["verifications"]
    counts = {name: (tally["cases"], tally["working"]) for name, tally in run["dtypes"].items()}
    assert counts == {"float32": (61, 7), "float64": (59, 6)}
    assert {"values", "guard bands", "strided views", "finite differences"} <= run["checks"].keys()
    assert (result.verdict, result.failure, result.case) == ("passed", None, None)
    assert str(result).startswith(f"{OP} on gradient: PASSED, 120 cases")
    assert json.loads(json.dumps(result.record))["format"] == "backcheck record"


def test_a_fault_is_shrunk_saved_and_replayed():
    result = verify_scatter(loses_repeats)
    assert not result
    assert (result.verdict, result.failure["check"]) == ("failed", "values")
    case = result.case
    assert case["src_index"].tolist() == [0, 0]
    assert (case["y"], case["message_op"], case["x"].dtype) == (None, "copy", np.float32)
    assert "src_index" in str(result)
    assert not backcheck.replay(result.failure["case_file"], loses_repeats).passed
    assert backcheck.replay(result.failure["case_file"], scatter).passed
    assert backcheck.replay(result.failure["case_file"], "cpu").passed
    with pytest.raises(ValueError, match="pass the function"):
        backcheck.replay(result.failure["case_file"])


def test_a_closure_is_replayed_by_a_line_of_python():
    def closure(**arguments):
        return np.zeros_like(arguments["x"])

    line = verify_scatter(closure, arithmetic="tf32").failure["replay_command"]
    assert eval(line, {"backcheck": backcheck, "closure": closure}).verdict == "failed"


def test_the_same_seed_gives_the_same_failure_on_any_number_of_threads():
    one, three = (verify_scatter(loses_repeats, jobs=jobs).failure for jobs in (1, 3))
    assert (one["origin"], one["smallest_case"]) == (three["origin"], three["smallest_case"])


def test_the_function_gets_every_argument_on_the_calling_thread():
    calls = []

    def spy(**arguments):
        calls.append((threading.get_ident(), arguments))
        raise backcheck.Unsupported("only looking")

    result = verify_scatter(spy, jobs=2)
    assert {thread for thread, _ in calls} == {threading.get_ident()}
    assert set(calls[0][1]) == {
        *("x", "y", "src_index", "dst_index", "out_grad", "out", "dst_count"),
        *("message_op", "reduce_op", "ties", "out_size"),
    }
    assert (result.verdict, result.passed) == ("unsupported", False)
    assert "only looking" in str(result)


def test_arrays_that_the_function_keeps_stay_readable():
    kept = []

    def hoards(x):
        kept.append((x, x.tobytes()))
        return x[:, 2:]

    for seed in range(3):
        where = {"rows": 9000, "cols": 4, "use_cvm": False}
        backcheck.verify("cvm", hoards, where=where, cases=1, seed=seed)
        del kept[seed:-1]  # a run's later calls use the memory of its earlier ones
    assert len({contents for _, contents in kept}) == 3
    assert all(x.tobytes() == contents for x, contents in kept)


def test_flags_are_booleans():
    seen = set()

    def spy(use_cvm):
        seen.add(repr(use_cvm))
        raise backcheck.Unsupported

    backcheck.verify("cvm", spy, where={"use_cvm": False}, **SMALL)
    assert seen == {"False"}


def test_an_exception_is_a_finding_with_its_traceback_and_case():
    def breaks(src_index, x):
        return np.zeros_like(x) if len(src_index) == 0 else {}["no such key"]

    result = verify_scatter(breaks)
    message = result.failure["message"]
    assert "in breaks" in message
    assert "KeyError: 'no such key'" in message
    assert "_function.py" not in message
    assert len(result.case["src_index"]) == 1


def test_a_write_to_an_input_is_found():
    def scribbles(*, x, src_index, dst_index, out_grad):
        x_grad = scatter(x=x, src_index=src_index, dst_index=dst_index, out_grad=out_grad)
        out_grad[...] = 7
        return x_grad

    assert verify_scatter(scribbles).failure["check"] == "unchanged inputs"


def test_ignored_strides_are_found_unless_they_are_declared():
    def misreads(*, x, src_index, dst_index, out_grad):
        strides = np.empty(out_grad.shape, out_grad.dtype).strides
        flat = np.lib.stride_tricks.as_strided(out_grad, strides=strides)
        # An expanded view has too little memory to misread.
        read = out_grad if 0 in out_grad.strides else flat
        return scatter(x=x, src_index=src_index, dst_index=dst_index, out_grad=read)

    assert verify_scatter(misreads, cases=400).failure["check"] == "strided views"
    waived = verify_scatter(misreads, habits=["contiguous"])
    assert waived.passed
    assert "strided views" in str(waived)


def fills(overshoot):
    def in_place(*, x, src_index, dst_index, out_grad, outputs):
        x_grad = outputs["x_grad"].reshape(-1)
        right = scatter(x=x, src_index=src_index, dst_index=dst_index, out_grad=out_grad)
        count = max(x_grad.size + overshoot, 0)
        np.lib.stride_tricks.as_strided(x_grad, (count,))[:] = np.resize(right, count)

    return in_place


def test_outputs_that_are_filled_in_place_have_poison_and_guard_bands():
    assert verify_scatter(fills(0)).passed
    assert "poison" in verify_scatter(fills(-1)).failure["message"]
    assert verify_scatter(fills(1)).failure["check"] == "guard bands"


def test_a_narrow_accumulator_passes_only_if_it_is_declared():
    assert not verify_scatter(scatter, dtypes=["float16"], cases=200).passed
    assert verify_scatter(scatter, dtypes=["float16"], arithmetic="accumulator=storage").passed


def test_a_promise_of_equal_bits_is_checked():
    generator = np.random.default_rng(1)

    def shuffles(*, x, src_index, dst_index, out_grad):
        order = generator.permutation(len(src_index))
        return scatter(
            x=x, src_index=src_index[order], dst_index=dst_index[order], out_grad=out_grad
        )

    assert verify_scatter(shuffles).passed
    assert (
        "deterministic"
        in verify_scatter(shuffles, deterministic=True, cases=500).failure["message"]
    )


def test_shapes_are_reused():
    shapes = set()

    def spy(x, src_index):
        shapes.add((x.shape, src_index.shape))
        raise backcheck.Unsupported

    verify_scatter(spy, shapes=3)
    assert 1 < len(shapes) <= 3


def test_a_real_graph_gives_the_pattern(tmp_path):
    (tmp_path / "graph.txt").write_text("0 1\n1 2\n2 0\n2 2\n0 1\n")
    seen = []

    def spy(src_index):
        seen.append(sorted(src_index.tolist()))
        raise backcheck.Unsupported

    verify_scatter(spy, input=tmp_path / "graph.txt", cases=3)
    assert set(map(tuple, seen)) == {(0, 0, 1, 2, 2)}


def test_what_was_assumed_of_an_input_is_said(tmp_path):
    (tmp_path / "graph.txt").write_text("1 2\n2 3\n")
    assumed = "\n  assumed: nodes are numbered from 0, though none below 1 has an edge"
    assert assumed in str(verify_scatter(scatter, input="graph.txt", cases=3))
    few = {"workloads": "real/.*gcn", "dtypes": "float32", "repeats": 1, "peers": False}
    assert assumed in str(backcheck.bench(OP, "cpu", input="graph.txt", **few))


def test_a_known_failure_does_not_pass_and_does_not_fail_a_test(tmp_path):
    (tmp_path / "known.txt").write_text(f"{OP} on loses_repeats: reduce_op=sum\n")
    result = verify_scatter(loses_repeats, known_failures="known.txt")
    assert (result.verdict, result.passed) == ("known failure", False)
    backcheck.assert_passed(result)


def test_a_run_may_be_given_a_time():
    assert verify_scatter(scatter, cases=None, time="300ms").verdict in ("passed", "inconclusive")


def test_a_built_in_kernel_is_judged_by_name():
    result = backcheck.verify("addmm_grad", "cpu", cases=12, seed=1, jobs=1)
    assert result.passed
    assert "bfloat16" in result.record["verifications"][0]["dtypes"]


def test_the_helper_fails_with_the_report_and_skips_what_cannot_run():
    backcheck.assert_passed(verify_scatter(scatter))
    with pytest.raises(AssertionError, match="FAILED"):
        backcheck.assert_passed(verify_scatter(loses_repeats))
    with pytest.raises(unittest.SkipTest, match="CUDA did not run"):
        backcheck.assert_passed(backcheck.verify(OP, "cuda", device="cuda:999"))


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"dtypes": ["float8"]}, ValueError, "float8"),
        ({"dtypes": []}, ValueError, "at least one type"),
        ({"where": {"reduce": "sum"}}, ValueError, "reduce_op"),
        ({"where": {"reduce_op": "median"}}, ValueError, "median"),
        ({"where": "reduce_op=sum"}, TypeError, "expected a dict"),
        ({"where": {"message_op": "div"}, "dtypes": "int32"}, ValueError, "no case has"),
        ({"cases": 0}, ValueError, "cases: expected a whole number from 1"),
        ({"seed": -1}, ValueError, "seed"),
        ({"time": "soon"}, ValueError, "time: expected seconds"),
        ({"input": "missing.mtx"}, ValueError, "missing.mtx"),
        ({"arithmetic": "tf33"}, ValueError, "tf32"),
        ({"arithmetic": {"tf32": False}}, TypeError, "expected words"),
        ({"habits": "lazy"}, ValueError, "contiguous"),
        ({"device": "cuda"}, ValueError, "name a framework"),
        ({"dtype": "float32"}, TypeError, "unexpected keyword argument 'dtype'"),
    ],
)
def test_a_bad_keyword_is_named(keywords, error, message):
    with pytest.raises(error, match=message):
        verify_scatter(scatter, **keywords)


@pytest.mark.parametrize(
    ("op", "kernel", "error", "message"),
    [
        ("send_ue_recv_grda", scatter, ValueError, OP),
        (OP, "gpu", ValueError, "cuda"),
        (OP, 3, TypeError, "a function or a kernel's name"),
        (OP, lambda grad: None, TypeError, "needs 'grad'.*out_grad"),
        (OP, "no_such_module:f", ModuleNotFoundError, "no_such_module"),
        (OP, "kernels:no_such_function", AttributeError, "no_such_function"),
        (OP, "kernels.py:", ValueError, "my_kernels:my_grad"),
    ],
)
def test_a_bad_subject_is_named(op, kernel, error, message):
    with pytest.raises(error, match=message):
        backcheck.verify(op, kernel)
