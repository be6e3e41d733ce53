"""A deterministic PyTorch, and the small model that several cases train."""

import os

import results
import torch

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.use_deterministic_algorithms(True)
torch.utils.deterministic.fill_uninitialized_memory = False
torch.manual_seed(0)


def perceptron():
    with torch.device("cuda"):
        return torch.nn.Sequential(
            torch.nn.Linear(1024, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 1024)
        )


def transformer(layers, width):
    with torch.device("cuda"):
        return torch.nn.Sequential(
            *(
                torch.nn.TransformerEncoderLayer(width, 8, 4 * width, 0.0, batch_first=True)
                for _ in range(layers)
            )
        )


def train_step(model, batch):
    """Plain gradient descent: importing torch.optim would cost more than the case itself."""
    loss = (model(batch) - batch).square().mean()
    gradients = torch.autograd.grad(loss, list(model.parameters()))
    with torch.no_grad():
        for parameter, gradient in zip(model.parameters(), gradients):
            parameter.sub_(gradient, alpha=0.01)
    return loss.detach()


def print_results(*tensors):
    results.print_footprint(torch.cuda.max_memory_allocated())
    results.print_digest(*(tensor.detach().cpu().numpy() for tensor in tensors))


class Products:
    """Kernels that the pager knows, over 256 MiB. Each leaves 32 MiB of freed bytes."""

    SIDE = 4096

    def __init__(self):
        shape = {"size": (self.SIDE, self.SIDE), "device": "cuda", "dtype": torch.bfloat16}
        self.weights = [torch.randn(**shape).div_(self.SIDE**0.5) for _ in range(7)]
        self.state = torch.randn(**shape)

    def queue(self):
        for weight in self.weights:
            self.state = self.state @ weight

    def result(self):
        return self.state.sum(0).float()
