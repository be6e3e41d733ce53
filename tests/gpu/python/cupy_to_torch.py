"""CuPy and PyTorch share arrays by DLPack, each of which asks what kind of memory it is."""

import cupy as cp
import torch
from torch_common import print_results

array = cp.arange(4 << 20, dtype=cp.float32)
attributes = cp.cuda.runtime.pointerGetAttributes(array.data.ptr)
assert attributes.type == cp.cuda.runtime.memoryTypeDevice, attributes.type
tensor = torch.from_dlpack(array)
assert tensor.is_cuda
assert tensor.data_ptr() == array.data.ptr
tensor.mul_(2)

doubled = tensor + torch.from_dlpack(array)
view = cp.from_dlpack(doubled)
assert view.data.ptr == doubled.data_ptr()
view += array
torch.cuda.synchronize()
print_results(tensor, doubled)
