"""`optimize` as a whole: the cache, the copy, the report and the compiler."""

import copy
import io

import pytest
from torch_models import Net, assert_same, block, epilogues, image, nn, ready, torch

import convtune


def test_it_tunes_only_what_the_cache_lacks(optimize, tmp_path, capsys):
    model, x, cache = ready(Net(block)), image(), tmp_path / "new.jsonl"
    fast = optimize(model, x, cache=cache, tune=True, verbose=True)
    assert all(convtune.Cache(cache, "cpu").lookup(layer.problem).entry == "fresh" for layer in fast.convtune_layers)
    output = capsys.readouterr()
    assert "n2c4h5w5_k4r1s1_fp64_nchw_bias+residual+relu" in output.out
    assert "convtune runs 2 of 2 convolution modules. Batch norms folded: 2." in output.out
    assert output.err
    optimize(model, x, cache=cache, tune=True, verbose=True)
    assert capsys.readouterr() == (output.out, "")


def test_a_layer_that_would_not_be_faster_is_left_to_pytorch(optimize, runs):
    model, x = ready(Net(block)), image()
    fast = optimize(model, x, force=False, tune=True)
    assert [(layer.provider, "CPU" in layer.note) for layer in fast.convtune_layers] == [(None, True)] * 2
    assert_same(fast, model, x)
    assert not runs


def test_other_batches_and_sizes_run_on_what_the_library_lends(optimize, runs, monkeypatch, tmp_path):
    monkeypatch.setattr("convtune.torch._plans.objection", lambda record, **_: None if record.time_us else "untuned")
    model = ready(Net(block))
    fast = optimize(model, image(), force=False, tune=True)
    assert_same(fast, model, image(3, 4, 5, 5))
    assert [problem.partition("_")[0] for problem in runs] == ["n3c4h5w5"] * 2
    resized = [problem.replace("n3c4h5w5", "n2c4h6w7") for problem in runs]
    runs.clear()
    for size in [(6, 7), (5, 5), (6, 7)]:
        assert_same(fast, model, image(2, 4, *size))
    cache = convtune.Cache(tmp_path / "cache.jsonl", "cpu")
    lent = [problem for problem in resized if cache.plan(problem).source == "nearest"]
    assert [problem for problem in runs if "h6w7" in problem] == lent * 2


@pytest.mark.parametrize("training", [False, True])
def test_a_size_without_a_plan_soon_runs_the_models_own_code(optimize, runs, monkeypatch, training):
    monkeypatch.setattr("convtune.torch._plans.objection", lambda record, **_: None if record.time_us else "untuned")
    model = ready(Net(lambda m, x: m.up(m.b(m.a(x).relu()) + x), up=nn.ConvTranspose2d(4, 2, 2, 2))).train(training)
    fast, small, large = (
        optimize(model, image(1, 4, 2, 2), force=False, tune=True),
        image(1, 4, 2, 2),
        image(1, 4, 20, 20),
    )
    with torch.set_grad_enabled(training):
        for _ in range(3):
            y = fast(large.requires_grad_(training))
            if training:
                y.sum().backward()
        with monkeypatch.context() as patch:
            for slow in ("_layers.working_dtype", "_layers.key_of", "_program.Program.run"):
                patch.setattr(f"convtune.torch.{slow}", None)
            torch.testing.assert_close(fast(large), model(large))
        assert not runs
        torch.testing.assert_close(fast(small), model(small))
    assert len(runs) == 3


def test_a_bias_counts_as_a_pass_that_is_saved(optimize, monkeypatch):
    saves = []
    monkeypatch.setattr("convtune.torch._plans.objection", lambda _, saves_a_pass, **__: saves.append(saves_a_pass))
    optimize(ready(Net(lambda m, x: m.b(m.a(x)))), image(), force=False, tune=True)
    assert saves == [True, False]


def test_a_training_wrapper_around_a_model_in_eval_mode_is_pointed_out(optimize, capsys):
    wrapper = nn.Sequential(ready(Net(block)))
    for is_training in (True, False):
        optimize(wrapper if is_training else wrapper.eval(), image(), verbose=True)
        assert ("Sequential is in training mode, though all" in capsys.readouterr().out) == is_training


def test_a_new_process_borrows_without_having_met_the_tuned_batch(optimize, runs, monkeypatch):
    monkeypatch.setattr("convtune.torch._plans.objection", lambda record, **_: None if record.time_us else "untuned")
    model, x = ready(Net(block)), image(3, 4, 5, 5)
    tuned = optimize(model, image(), force=False, tune=True)
    for start in (lambda: saved_and_loaded(tuned), lambda: optimize(model, x, force=False)):
        convtune.torch._plans.CHOOSERS.clear()
        fast = start()
        runs.clear()
        assert_same(fast, model, x)
        assert [problem.partition("_")[0] for problem in runs] == ["n3c4h5w5"] * 2


@pytest.mark.parametrize("training", [False, True])
def test_the_users_model_input_and_generator_are_not_changed(optimize, training):
    model, x = ready(Net(lambda m, x: m.drop(block(m, x.relu_())), drop=nn.Dropout())).train(training), image()
    before = copy.deepcopy((model.state_dict(), x, torch.get_rng_state()))
    names = [set(vars(module)) for module in model.modules()]
    fast = optimize(model, x)
    assert type(fast) is Net and fast.training == training
    torch.testing.assert_close(fast.state_dict(), before[0], rtol=0, atol=0)
    nn.init.zeros_(fast.a.weight)
    torch.testing.assert_close((model.state_dict(), x, torch.get_rng_state()), before, rtol=0, atol=0)
    assert names == [set(vars(module)) for module in model.modules()]


def saved_and_loaded(model):
    torch.save(model, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


def test_a_copy_is_fused_and_stands_alone(optimize, runs):
    model, x = ready(Net(block)), image()
    for duplicate in (copy.deepcopy, saved_and_loaded, lambda fast: optimize(fast, x)):
        fast = optimize(model, x)
        other = duplicate(fast)
        nn.init.zeros_(fast.a.weight)
        runs.clear()
        assert_same(other.eval(), model, x)
        assert runs[-1].endswith("bias+residual+relu")


def test_inference_mode_and_a_later_cast(optimize):
    model, x = ready(Net(block)), image()
    with torch.inference_mode():
        fast = optimize(model, x.clone())
        assert_same(fast, model, x)
    assert_same(fast.float(), model.float(), x.float())


def test_the_profiler_and_export_see_the_operator(optimize):
    model, x = ready(Net(block)), image()
    fast = optimize(model, x)
    with torch.no_grad():
        with torch.profiler.profile() as profile:
            fast(x)
        exported = torch.export.export(fast, (x,))
    assert [event.name for event in profile.events()].count("convtune::conv") == 2
    assert str(exported.graph).count("convtune.conv.") == 2
    assert_same(exported.module(), model, x)


def test_a_plan_takes_tensors(native):
    plan = convtune.Cache(None, "cpu").plan("n2c4h5w5_k3r1s1_bf16_nhwc")
    x, w = (torch.randint(4, shape).bfloat16() for shape in [(2, 4, 5, 5), (3, 4, 1, 1)])
    with pytest.raises(convtune.InputError, match="make it channels-last"):
        plan.run(x, w)
    y = plan.run(x.contiguous(memory_format=torch.channels_last), w)
    assert torch.equal(y, torch.conv2d(x, w))


def test_fuse_false_only_swaps(optimize):
    assert epilogues(optimize(ready(Net(block)), image(), fuse=False)) == ["bias", ""]


@pytest.mark.parametrize("freezing", [False, True])
def test_inductor_keeps_the_fused_layers(optimize, runs, freezing):
    layers = nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.ReLU6(), Net(block), nn.ConvTranspose2d(4, 2, 2, 2)
    model = ready(nn.Sequential(*layers), torch.float32).to(memory_format=torch.channels_last)
    x = image(dtype=torch.float32).contiguous(memory_format=torch.channels_last)
    fast = optimize(model, x)
    compiled = torch.compile(fast, fullgraph=True)
    with torch._inductor.config.patch(freezing=freezing):
        assert_same(compiled, model, x)
        assert runs == [layer.problem for layer in fast.convtune_layers]
        assert_same(compiled, model, torch.cat([x, x, x]))
        if not freezing:
            for module in (fast, model):
                nn.init.constant_(module[1].weight, 0.5)
            assert_same(compiled, model, x)


def test_a_compiled_model_trains(optimize, runs):
    model, x = ready(Net(block)).train(), image()
    fast = optimize(model, x)
    for module in (torch.compile(fast, fullgraph=True, backend="aot_eager", dynamic=True), model):
        module(x).square().sum().backward()
    torch.testing.assert_close(*[[p.grad for p in module.parameters()] for module in (fast, model)])
    assert len(runs) == 5


def test_bad_arguments_are_named(optimize, tmp_path):
    model, x = ready(Net(block)), image()
    (tmp_path / "notes.txt").write_text("no cache\n")
    for arguments, message in [
        ({"model": block}, "model is a function"),
        ({"model": torch.compile(model)}, "optimize the plain module"),
        ({"model": nn.LazyConv2d(1, 1)}, "lazy"),
        ({"cache": tmp_path / "absent"}, "no such cache"),
        ({"cache": tmp_path / "notes.txt", "tune": True}, "notes.txt"),
        ({"effort": "some"}, "effort is 'some'"),
        ({"objective": "speed"}, "objective is 'speed'"),
        ({"max_workspace_bytes": "1G"}, "max_workspace_bytes"),
    ]:
        with pytest.raises(convtune.InputError, match=message):
            optimize(**{"model": model, "example_input": x} | arguments)
    assert (tmp_path / "notes.txt").read_text() == "no cache\n"
