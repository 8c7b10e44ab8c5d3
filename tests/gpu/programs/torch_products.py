"""Multiplies square matrices in each precision, in a loop. Each product has an NVTX range."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as attend

N = 8192

source = torch.randn(N, N, device="cuda")
bf16, fp16, int8 = source.bfloat16(), source.half(), source.to(torch.int8)
fp8 = source.to(torch.float8_e4m3fn)
fp32 = source[: N // 2, : N // 2].contiguous()
fp64 = fp32.double()
one = torch.ones((), device="cuda")
heads = bf16.view(8, 16, 4096, 128)


def multiply() -> None:
    named = torch.cuda.nvtx.range
    with named("BF16"):
        bf16 @ bf16
    with named("a quarter of BF16"):  # The same kernel and grid.
        bf16[:, : N // 4] @ bf16[: N // 4]
    with named("FP16"):
        fp16 @ fp16
    with named("FP8"):
        torch._scaled_mm(fp8, fp8.t(), one, one, out_dtype=torch.bfloat16)
    with named("INT8"):
        torch._int_mm(int8, int8.t())
    with named("TF32"):
        torch.set_float32_matmul_precision("high")
        fp32 @ fp32
    with named("FP32"):
        torch.set_float32_matmul_precision("highest")
        fp32 @ fp32
    with named("FP64"):
        fp64 @ fp64
    with named("attention"), sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        attend(heads, heads, heads)
    with named("sum"):
        fp16 + fp16


for _ in range(8):
    with torch.cuda.nvtx.range("step"):
        multiply()
        torch.cuda.synchronize()
