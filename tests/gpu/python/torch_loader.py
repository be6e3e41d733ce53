"""DataLoader workers fork from a process whose data set, a malloc block, the GPU has used."""

import torch
from torch_common import perceptron, print_results, train_step


class Overwritten(torch.utils.data.Dataset):
    """Each worker wipes the rows that it hands out, which the parent must never see."""

    def __init__(self, batches):
        self.batches = batches

    def __len__(self):
        return len(self.batches)

    def __getitem__(self, index):
        batch = self.batches[index].clone()
        self.batches[index] = 0
        return batch


model = perceptron()
batches = torch.randn(6, 512, 1024)
# Copies are what pins a block, and more than one may be needed.
for _ in range(3):
    before = batches.cuda()
loader = torch.utils.data.DataLoader(
    Overwritten(batches),
    batch_size=None,
    num_workers=2,
    pin_memory=True,
    multiprocessing_context="fork",
)
losses = [train_step(model, batch.cuda(non_blocking=True)) for _ in range(2) for batch in loader]
assert torch.equal(batches.cuda(), before)
print_results(*losses, *model.parameters(), batches)
