"""send_ue_recv as a PyG layer."""

from unittest import mock

import torch

# Importing PyG 2.8 calls torch.jit.script, which PyTorch 2.16 lacks.
with mock.patch.object(torch.jit, "script", getattr(torch.jit, "script", lambda f: f), create=True):
    from torch_geometric.nn import MessagePassing
    from torch_geometric.typing import OptTensor


class Layer(MessagePassing):
    def __init__(self, message_op: str, reduce_op: str, rows: int) -> None:
        super().__init__(aggr=reduce_op, node_dim=0)
        self.message_op = message_op
        self.rows = rows

    def forward(self, x: torch.Tensor, y: OptTensor, edges: torch.Tensor) -> torch.Tensor:
        return self.propagate(edges, x=(x, None), y=y, size=(x.shape[0], self.rows))

    def message(self, x_j: torch.Tensor, y: OptTensor) -> torch.Tensor:
        if y is None:
            return x_j
        return x_j * y if self.message_op == "mul" else x_j + y
