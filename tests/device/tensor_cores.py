"""cuBLAS and PyTorch's fused attention, on which scripts/check-gpu tries the allowances."""

import os
import sys
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

IS_REHEARSAL = os.environ.get("ASSAY_TEST_DEVICE") == "toy"
if IS_REHEARSAL:
    sys.path.append(str(Path(__file__).parents[1] / "user"))
    import toy_device  # noqa: F401

# By default cuBLAS may add partial sums in 16 bits, which no allowance permits.
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False


def matmul(self, other):
    torch.set_float32_matmul_precision("highest")
    return self @ other


def matmul_in_tf32(self, other):
    if IS_REHEARSAL:
        cut = ((x.cpu().view(torch.int32) & -(2**13)).view(x.dtype) for x in (self, other))
        return matmul(*cut).to(self.device)
    torch.set_float32_matmul_precision("high")
    return self @ other


def attention_by(backend):
    def attention(query, key, value, is_causal, enable_gqa):
        try:
            with sdpa_kernel(SDPBackend.MATH if IS_REHEARSAL else backend):
                return torch.nn.functional.scaled_dot_product_attention(
                    query, key, value, is_causal=is_causal, enable_gqa=enable_gqa
                )
        except RuntimeError as error:
            if "No available kernel" in str(error) or "No viable backend" in str(error):
                raise NotImplementedError(f"{backend.name} does not take this case") from None
            raise

    return attention


flash_attention = attention_by(SDPBackend.FLASH_ATTENTION)
efficient_attention = attention_by(SDPBackend.EFFICIENT_ATTENTION)
cudnn_attention = attention_by(SDPBackend.CUDNN_ATTENTION)
