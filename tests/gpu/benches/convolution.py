"""Trains ResNet-50 on 32 random images: the activations, not the weights, fill the card."""

import torch
import torchvision
from steps import time_steps
from turns import wait_for_turn

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
model = torchvision.models.resnet50()
wait_for_turn()
model.cuda()
images = torch.randn(32, 3, 224, 224, device="cuda")
targets = torch.randn(32, 1000, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)


def train():
    optimizer.zero_grad()
    loss = (model(images) - targets).square().mean()
    loss.backward()
    optimizer.step()
    return loss.item()


time_steps(train)
