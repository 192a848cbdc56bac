"""The kernels in other people's programs: their derivatives, threads and installations."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from bimpm_allennlp import BilateralMatcher, LstmEncoder, plain_torch
from bimpm_allennlp.modules.backend import threads
from bimpm_allennlp.modules.matcher import PAPER_STRATEGIES
from bimpm_runtime.kernels.threads import Threads, in_parts
from tests.support import FORMAT_1, ROOT

MASK = torch.tensor([[1, 1, 1], [1, 1, 0]]).bool()


@pytest.mark.parametrize("strategies", [None, ["max_pooling", "mean_pooling", "soft_alignment"]])
def test_a_hessian_vector_product_equals_plain_torchs(strategies):
    lstm, matcher = LstmEncoder(6, 3), BilateralMatcher(6, 2, strategies=strategies)
    inputs = [torch.randn(2, 3, 6, requires_grad=True), *lstm.parameters(), *matcher.parameters()]

    def product():
        p = lstm(inputs[0], MASK)
        q = lstm(p, MASK)  # made from P, and by the same weights
        total = sum(side.sum() for side in matcher(p, MASK, q, MASK))
        gradients = torch.autograd.grad(total, inputs, create_graph=True)
        return gradients, torch.autograd.grad(sum(x.sum() for x in gradients), inputs)

    with plain_torch():
        expected = product()
    assert_close(product(), expected, rtol=1e-3, atol=1e-2)


def test_a_kernels_result_can_be_changed_in_place():
    p = torch.randn(2, 3, 6, requires_grad=True)
    features = BilateralMatcher(6, 2)(p, MASK, p.flip(0), MASK)[0]
    (before,) = torch.autograd.grad(features.sum(), p, retain_graph=True)
    assert_close(torch.autograd.grad(features.mul_(2).sum(), p)[0], 2 * before)


@pytest.mark.parametrize("strategies", [None, ["soft_alignment"]])
def test_each_sides_result_can_be_changed_in_place(strategies):
    matcher, p = (
        BilateralMatcher(6, 2, strategies=strategies),
        torch.randn(2, 3, 6).requires_grad_(),
    )

    def gradient(relu):
        sides = matcher(p, MASK, p.flip(0), MASK)
        return torch.autograd.grad(sum(relu(side).square().sum() for side in sides), p)

    assert_close(gradient(torch.relu_), gradient(torch.relu))


def test_a_hook_counts_once_in_a_gradient_that_is_to_be_differentiated():
    lstm, matcher = LstmEncoder(6, 3), BilateralMatcher(6, 2)
    lstm.layers[0].register_forward_hook(lambda *call: 2 * call[2])
    matcher.register_forward_hook(lambda *call: 3 * torch.cat(call[2]))
    p, q = torch.randn(2, 3, 6, requires_grad=True), torch.randn(2, 3, 6)
    total = matcher(lstm(p, MASK), MASK, q, MASK).sum()
    expected = torch.autograd.grad(total, p, retain_graph=True)
    assert_close(torch.autograd.grad(total, p, create_graph=True), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("with_openmp", [True, False])
def test_kernels_run_from_many_threads_and_never_start_numbas(with_openmp, monkeypatch):
    if not with_openmp:
        monkeypatch.setattr(threads, "_LAUNCHER", Threads(1).launcher)
    lstm, inputs = LstmEncoder(6, 3), torch.randn(40, 2, 3, 6)
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(lambda x: lstm(x, MASK), inputs))
    with plain_torch():
        assert_close(actual, [lstm(x, MASK) for x in inputs])
    with pytest.raises(ValueError, match="not initialized"):
        numba.threading_layer()


@numba.njit
def allocate(part, _parts, sizes):
    sizes[part] = len(np.zeros(sizes[part]))


@numba.njit
def allocate_in_parts(launch, sizes):
    in_parts(launch, allocate, (sizes,))


def test_a_failure_in_any_part_reaches_the_caller():
    threads.run_in_parts(allocate_in_parts, 2, np.array([1, 1]))
    with pytest.raises(MemoryError):
        threads.run_in_parts(allocate_in_parts, 2, np.array([1, 2**50]))


def test_a_change_to_a_helpers_file_compiles_its_callers_again(tmp_path):
    def run():
        script = "from bimpm_runtime.kernels.outer import outer; print(outer())"
        return subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path).strip()

    package = ROOT / "bimpm_runtime"
    shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    kernels = tmp_path / "bimpm_runtime/kernels"
    head = "from bimpm_runtime.kernels.compiler import helper, kernel\n"
    outer = "from bimpm_runtime.kernels.inner import inner\n@kernel\ndef outer(): return inner()"
    (kernels / "outer.py").write_text(head + outer)
    for value in (1, 2):
        (kernels / "inner.py").write_text(f"{head}@helper\ndef inner(): return {value}")
        assert int(run()) == value
    assert list(kernels.glob("__pycache__/outer*.nbi"))


def test_a_read_only_install_with_no_home_predicts(tmp_path):
    # A file in a folder's place stops even root from writing there.
    for name in ("bimpm_allennlp", "bimpm_runtime"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in ("bimpm_runtime/kernels/__pycache__", "home"):
        (tmp_path / blocked).touch()
    kept = {name: os.environ[name] for name in ("PATH", "NLTK_DATA") if name in os.environ}
    script = f"""
from bimpm_allennlp import PairPredictor
model = PairPredictor.from_path({str(FORMAT_1 / "siamese_lstm.tar.gz")!r}, import_plugins=False)
print(model.predict("Why is the sea salty?", "What makes the sea salty?"))"""
    result = subprocess.run(
        [sys.executable, "-Bc", script],
        cwd=tmp_path,
        env={**kept, "HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
    )
    assert "0.743" in result.stdout, result.stderr
    assert "NUMBA_CACHE_DIR" in result.stderr


class UsersModel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.matcher = BilateralMatcher(6, 2, strategies=[*PAPER_STRATEGIES, "soft_alignment"])

    def forward(self, p, p_mask, q, q_mask):
        return torch.cat([side.sum(1) for side in self.matcher(p, p_mask, q, q_mask)], dim=1)


def arguments(batch, m, n):
    return tuple(x for k in (m, n) for x in (torch.randn(batch, k, 6), torch.rand(batch, k) < 0.8))


def test_a_model_that_holds_the_matcher_exports_for_any_size():
    model, (batch, m, n) = UsersModel(), torch.export.dims("batch", "m", "n", min=2, max=512)
    shapes = [{0: batch, 1: length} for length in (m, m, n, n)]
    exported = torch.export.export(model, arguments(3, 4, 5), dynamic_shapes=shapes).module()
    assert_close(exported(*(other := arguments(2, 7, 3))), model(*other))


def test_a_model_that_holds_the_matcher_compiles_as_one_graph():
    model, inputs = UsersModel(), arguments(3, 4, 5)
    outputs = torch.compile(model, fullgraph=True, backend="aot_eager")(*inputs), model(*inputs)
    assert_close(*outputs)
    gradients = (torch.autograd.grad(x.sum(), list(model.parameters())) for x in outputs)
    assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_a_hook_on_a_strategy_sees_it_run():
    matcher, seen = BilateralMatcher(6, 2), []
    matcher.strategies["p"][1].register_forward_hook(lambda *call: seen.append(call[2].shape))
    matcher(*arguments(3, 4, 5))
    assert seen == [(2, 3, 4, 2)]
