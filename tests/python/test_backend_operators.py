"""The operators' C++ kernels, which repeat a checked call by address."""

import concurrent.futures
import dataclasses

import pytest
from torch_models import F, image, torch

import convtune.torch
from convtune.torch._compile import operators
from convtune.torch._compile.call import Call


@pytest.fixture
def call(compile_fully, tmp_path):
    operators.native()
    return Call("conv", "fwd", (4, 4, 1, 1), (1, 1), (0, 0), (0, 0), (1, 1), 1, cache=str(tmp_path / "none.jsonl"))


@pytest.fixture
def checked(monkeypatch):
    """The calls that went through Python."""
    seen, run = [], operators._run
    monkeypatch.setattr(operators, "_run", lambda *arguments: (seen.append(None), run(*arguments))[1])
    return seen


def last(*shape, dtype=torch.float64):
    return image(*shape, dtype=dtype).contiguous(memory_format=torch.channels_last)


def test_only_a_like_call_is_repeated(call, checked):
    inputs = [last(), last(3, 4, 5, 5), last(2, 4, 5, 6), last(2, 6, 5, 5)[:, 2:], last(2, 8, 5, 5)[:, :4]]
    for x in [*inputs, last(dtype=torch.float32)]:
        checked.clear()
        for _ in range(3):
            w = last(4, 4, 1, 1, dtype=x.dtype)
            torch.testing.assert_close(operators.run([x.normal_(), w], [], call.text()), [F.conv2d(x, w)])
        assert len(checked) == 1


def test_an_operand_with_other_strides_is_copied_each_time_and_counted(call):
    for x in (image(), image()):
        w = last(4, 4, 1, 1)
        torch.testing.assert_close(operators.run([x, w], [], call.text()), [F.conv2d(x, w)])
    assert convtune.torch.explain().fallbacks == 2


def test_a_slice_is_written_and_nothing_beside_it(call, checked):
    text = dataclasses.replace(call, wide_channels=10, first_channel=4).text()
    for _ in range(2):
        wide, w = last(2, 10, 5, 5), last(4, 4, 1, 1)
        expected = torch.cat([wide[:, :4], F.conv2d(wide[:, :4], w), wide[:, 8:]], 1)
        operators.run_into(wide, [wide[:, :4], w], [], text)
        torch.testing.assert_close(wide, expected)
    assert len(checked) == 1


def test_no_tensor_is_kept(call):
    x, w = last(), last(4, 4, 1, 1)
    wide_text = dataclasses.replace(call, wide_channels=8).text()
    for _ in range(3):
        [y], [wide] = (operators.run([x, w], [], text) for text in (call.text(), wide_text))
        operators.run_into(wide, [x, w], [], wide_text)
        assert [tensor._use_count() for tensor in (x, w, y, wide)] == [1] * 4


def test_an_error_keeps_its_type_and_its_message(call):
    graph = operators.watched(lambda inputs: operators.run(inputs, [], call.text()))
    graph([last(), last(4, 4, 1, 1)])
    with pytest.raises(convtune.InputError, match="w holds float32, and must hold float64"):
        graph([last(), last(4, 4, 1, 1, dtype=torch.float32)])


def test_threads_share_the_calls_while_they_are_forgotten(call):
    w = last(4, 4, 1, 1)

    def error_of(index):
        if index % 16 == 0:
            operators.native().forget_calls()
        x = last(1, 4, 2, 1 + index % 3)
        return float((operators.run([x, w], [], call.text())[0] - F.conv2d(x, w)).abs().max())

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert max(pool.map(error_of, range(400))) < 1e-12


def test_opcheck(call):
    text = dataclasses.replace(call, epilogue=("bias", "imagestats")).text()
    arguments = [last(), last(4, 4, 1, 1), image(4)], [], text
    outcome = torch.library.opcheck(operators.run, arguments, test_utils=("test_schema", "test_faketensor"))
    assert set(outcome.values()) == {"SUCCESS"}
