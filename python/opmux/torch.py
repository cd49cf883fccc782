"""Makes a library's operators PyTorch's own, so that autograd, torch.compile and torch.export see them."""

from ._torch_register import register

__all__ = ["register"]
