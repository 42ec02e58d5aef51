import torch

from lightning_da.methods.terms.subspace import inverse_gram_gap


def test_the_gap_is_zero_for_equal_gram_matrices_and_grows_as_the_subspace_turns():
    rows = torch.randn(300, 4, generator=torch.Generator().manual_seed(0)).double() * torch.tensor([3, 1, 0.3, 0.1])

    def gap(angle):
        turn = torch.linalg.matrix_exp(angle * (torch.eye(4).roll(1, 0) - torch.eye(4).roll(1, 1))).double()
        return inverse_gram_gap(rows, rows.flip(0) @ turn, 0.9, 1.0).item()

    assert abs(gap(0)) < 1e-9 < gap(0.1) < gap(0.5)


def test_its_gradient_is_finite_for_fewer_rows_than_columns():
    rows = torch.rand(2, 3, 16, requires_grad=True)
    inverse_gram_gap(*rows, 0.9, 1.0).backward()
    assert rows.grad.isfinite().all()
    assert rows.grad.any()
