"""The derivatives of a gradient operator, from the same two kernels."""

from collections.abc import Callable, Sequence

from torch import Tensor

from backcheck.torch._operator import Formula, Gradients


def plus(a: Tensor | None, b: Tensor | None) -> Tensor | None:
    return b if a is None else a if b is None else a + b


def of_product(
    product: Callable[..., Tensor],
    gradients: Callable[..., Gradients],
    factors: Sequence[Tensor],
    cotangents: Gradients,
    needed: Sequence[bool],
) -> list[Tensor | None]:
    """By each factor and then by `out_grad`, for a product that is linear in each factor.

    A gradient weighted by its cotangent is `out_grad` weighted by the product with that cotangent
    in the factor's place. So each is differentiated as that product is. `gradients` takes the
    factors and which of their gradients are wanted.
    """
    found: list[Tensor | None] = [None] * (len(factors) + 1)
    for i, cotangent in enumerate(cotangents):
        if cotangent is None:
            continue
        swapped = [*factors[:i], cotangent, *factors[i + 1 :]]
        wanted = [needed[j] and j != i for j in range(len(factors))]
        if any(wanted):
            for j, gradient in enumerate(gradients(*swapped, wanted)):
                found[j] = plus(found[j], gradient if wanted[j] else None)
        if needed[len(factors)]:
            found[-1] = plus(found[-1], product(*swapped))
    return found


def refused(what: str) -> Formula:
    def refuse(*_: object) -> Gradients:
        raise NotImplementedError(f"backcheck.torch has no second derivative of {what}")

    return refuse
