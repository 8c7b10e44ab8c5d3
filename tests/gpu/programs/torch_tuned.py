"""A large BF16 matrix product and fused attention, between cudaProfilerStart and Stop."""

import torch


def main() -> None:
    a, b = torch.randn(2, 8192, 8192, device="cuda", dtype=torch.bfloat16)
    q, k, v = torch.randn(3, 4, 16, 4096, 128, device="cuda", dtype=torch.bfloat16)

    def step() -> list[torch.Tensor]:
        results = [a @ b, torch.nn.functional.scaled_dot_product_attention(q, k, v)]
        torch.cuda.synchronize()
        return results

    expected = step()
    torch.cuda.profiler.start()
    results = step()
    torch.cuda.profiler.stop()
    assert all(map(torch.equal, results, expected))


if __name__ == "__main__":
    main()
