"""DDIM with classifier-free guidance, on a UNet of convolutions and attention like SDXL's."""

import torch
from torch import nn
from torch.nn import functional
from torch_sizes import inference_sizes
from turns import time_phase, wait_for_turn

# The channels of each level, and the transformer blocks behind each of its residual blocks.
LEVELS = [(320, 0), (640, 1), (1280, 5)]
SIDE, TIME_WIDTH, TEXT_WIDTH, HEAD_WIDTH, GUIDANCE = 128, 1280, 2048, 64, 5.0


def convolution(inputs, outputs, stride=1):
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)


def normed_convolution(inputs, outputs):
    return nn.Sequential(nn.GroupNorm(32, inputs), nn.SiLU(), convolution(inputs, outputs))


class Attention(nn.Module):
    def __init__(self, width, context_width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.merge = nn.Linear(width, width, bias=False), nn.Linear(width, width)
        self.key, self.value = (nn.Linear(context_width, width, bias=False) for _ in range(2))

    def forward(self, x, context=None):
        x = self.norm(x)
        context = x if context is None else context
        parts = self.query(x), self.key(context), self.value(context)
        heads = (part.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(*heads)
        return self.merge(attended.transpose(1, 2).flatten(2))


class Transformer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.to_image, self.to_text = Attention(width, width), Attention(width, TEXT_WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 8 * width), nn.GLU(), nn.Linear(4 * width, width)
        )

    def forward(self, x, text):
        x = x + self.to_image(x)
        x = x + self.to_text(x, text)
        return x + self.feed(x)


class Block(nn.Module):
    def __init__(self, inputs, width, depth):
        super().__init__()
        self.first, self.second = (
            normed_convolution(inputs, width),
            normed_convolution(width, width),
        )
        self.time = nn.Linear(TIME_WIDTH, width)
        self.shortcut = nn.Identity() if inputs == width else nn.Conv2d(inputs, width, 1)
        self.transformers = nn.ModuleList(Transformer(width) for _ in range(depth))

    def forward(self, x, time, text):
        x = self.shortcut(x) + self.second(self.first(x) + self.time(time)[:, :, None, None])
        patches = x.flatten(2).mT
        for transformer in self.transformers:
            patches = transformer(patches, text)
        return patches.mT.reshape(x.shape)


class Level(nn.Module):
    """One resolution, around all the coarser ones."""

    def __init__(self, inputs, levels):
        super().__init__()
        (width, depth), *coarser = levels
        self.down = nn.ModuleList(Block(size, width, depth) for size in (inputs, width))
        if coarser:
            self.shrink, self.inner = convolution(width, width, 2), Level(width, coarser)
            self.grow = nn.Sequential(
                nn.Upsample(scale_factor=2), convolution(coarser[0][0], width)
            )
        else:
            self.shrink = self.grow = nn.Identity()
            self.inner = Block(width, width, depth)
        self.up = nn.ModuleList(
            Block(width + size, width, depth) for size in (width, width, inputs)
        )

    def forward(self, x, time, text):
        skips = [x]
        for block in self.down:
            skips.append(block(skips[-1], time, text))
        x = self.grow(self.inner(self.shrink(skips[-1]), time, text))
        for block in self.up:
            x = block(torch.cat([x, skips.pop()], 1), time, text)
        return x


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        width = LEVELS[0][0]
        self.register_buffer("frequencies", torch.logspace(0, -4, TIME_WIDTH // 2))
        self.time = nn.Sequential(nn.Linear(TIME_WIDTH, TIME_WIDTH), nn.SiLU())
        self.enter, self.leave = convolution(4, width), normed_convolution(width, 4)
        self.levels = Level(width, LEVELS)

    def forward(self, x, timestep, text):
        angles = timestep * self.frequencies[None]
        time = self.time(torch.cat([angles.sin(), angles.cos()], 1))
        return self.leave(self.levels(self.enter(x), time, text))


wait_for_turn()
torch.manual_seed(0)
torch.set_grad_enabled(False)
signal = (1 - torch.linspace(1e-4, 0.012, 1000)).cumprod(0).tolist()
timesteps = iter(range(999, 19, -20))
torch.set_default_dtype(torch.float16)
with torch.device("cuda"):
    model = UNet()
    prompts, latent = torch.randn(2, 77, TEXT_WIDTH), torch.randn(1, 4, SIDE, SIDE)


def denoise():
    global latent
    timestep = next(timesteps)
    now, then = signal[timestep], signal[timestep - 20]
    plain, prompted = model(torch.cat([latent, latent]), timestep, prompts).chunk(2)
    noise = plain + GUIDANCE * (prompted - plain)
    image = (latent - (1 - now) ** 0.5 * noise) / now**0.5
    latent = then**0.5 * image + (1 - then) ** 0.5 * noise
    return latent.float().abs().sum().item()


time_phase(denoise, 5, 5, lambda: inference_sizes(model))
