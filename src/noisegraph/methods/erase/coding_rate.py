"""ERASE's codes and their coding rate reduction, whose gradient is computed in closed form."""

import torch
from torch import Tensor

from noisegraph.core.errors import DivergedError
from noisegraph.graph.dense import matmul, tile_matmul
from noisegraph.methods.common.gradients import PrecomputedGradient

_SINGLE_UP_TO = 2e4  # Matrices with a larger condition number are inverted in double precision.
_ROW_STEP = 32  # Each class's codes are padded to a multiple of this many rows.
_CHOLESKY_UP_TO = 64  # A matrix with more rows is inverted by blocks, since matrix products are faster than LAPACK.


def to_codes(f: Tensor) -> Tensor:
    """ReLU(f / ‖f‖₁) for each row."""
    return (f * f.abs().sum(1, keepdim=True).clamp(min=1e-12).reciprocal()).relu()


def rate_loss(codes: Tensor, classes: Tensor, gam1: float, gam2: float, eps: float) -> Tensor:
    """γ₁·R_c − γ₂·R for the N×d codes Z, of which the n_c rows Z_c have the class c.

    R = ½ log det(I + γ₁·d/(Nε)·ZᵀZ), and R_c = Σ_c n_c/(2N)·log det(I + d/(n_c·ε)·Z_cᵀZ_c).
    """
    fixed = codes.detach()
    # The eigenvalues of every matrix to be inverted lie between 1 and 1 + bound, which bounds its condition number.
    bound = max(1, gam1) * codes.shape[1] / eps * fixed.norm(dim=1).max() ** 2
    try:
        loss, gradient = _loss_and_gradient(
            fixed if bound <= _SINGLE_UP_TO else fixed.double(), classes, gam1, gam2, eps
        )
    except torch.linalg.LinAlgError as error:  # type: ignore[attr-defined]
        raise DivergedError("The coding rate is not finite. A lower training.lr or a larger eps may help.") from error
    return PrecomputedGradient.apply(loss.to(codes.dtype), [gradient.to(codes.dtype)], codes)


def _loss_and_gradient(codes: Tensor, classes: Tensor, gam1: float, gam2: float, eps: float) -> tuple[Tensor, Tensor]:
    count, width = codes.shape
    members = [rows for rows in classes.argsort(stable=True).split(classes.bincount().tolist()) if len(rows)]
    parts = [_padded_rows(codes, rows) for rows in members]
    grams = [matmul(part.T, part) for part in parts]
    loss, expansion = _rate(sum(grams[1:], grams[0]), gam1 * width / (count * eps), -gam2)

    gradient = torch.empty_like(codes)
    for rows, part, gram in zip(members, parts, grams, strict=True):
        scale, weight = width / (len(rows) * eps), gam1 * len(rows) / count
        if 2 * len(rows) < width:  # det(I + a·ZᵀZ) = det(I + a·ZZᵀ), and for a small class the second is far smaller.
            rate, compression = _rate(matmul(part, part.T), scale, weight)
            of_class = matmul(compression, part).add_(matmul(part, expansion))
        else:
            rate, compression = _rate(gram, scale, weight)
            of_class = matmul(part, compression.add_(expansion))
        gradient.index_copy_(0, rows, of_class[: len(rows)])
        loss = loss + rate
    return loss, gradient


def _padded_rows(codes: Tensor, rows: Tensor) -> Tensor:
    """The given rows, followed by rows of zeros, which change no rate.

    Class sizes change in every step. Padding makes the same shapes recur, so compiled matrix kernels can be reused.
    """
    part = codes.new_empty(len(rows) + -len(rows) % _ROW_STEP, codes.shape[1])
    torch.index_select(codes, 0, rows, out=part[: len(rows)])
    part[len(rows) :] = 0
    return part


def _rate(gram: Tensor, scale: float, weight: float) -> tuple[Tensor, Tensor]:
    """weight/2·log det(I + scale·ZᵀZ), and the symmetric matrix W for which its gradient is Z·W."""
    matrix = gram * scale
    matrix.diagonal().add_(1)
    half_log_det, inverse = _invert(matrix)
    return weight * half_log_det, inverse.mul_(weight * scale)


def _invert(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """½ log det and the inverse of a positive definite matrix.

    A large one is split into [[A, B], [Bᵀ, D]], and both results come from A and its Schur complement D − BᵀA⁻¹B.
    """
    if len(matrix) <= _CHOLESKY_UP_TO:
        factor = torch.linalg.cholesky(matrix)
        return factor.diagonal().log().sum(), torch.cholesky_inverse(factor).T
    half = len(matrix) // 2
    b = matrix[:half, half:].contiguous()
    first, a_inverse = _invert(matrix[:half, :half])
    solved = tile_matmul(a_inverse, b)
    second, schur_inverse = _invert(matrix[half:, half:] - tile_matmul(matrix[half:, :half], solved))
    corner = tile_matmul(solved, schur_inverse).neg_()
    inverse = matrix.new_empty(matrix.shape)
    torch.sub(a_inverse, tile_matmul(corner, solved.T), out=inverse[:half, :half])
    inverse[:half, half:], inverse[half:, :half], inverse[half:, half:] = corner, corner.T, schur_inverse
    return first + second, inverse
