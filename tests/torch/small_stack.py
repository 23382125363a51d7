"""Usage: small_stack.py LIBRARY KIB. Runs every op on a thread with a stack of KIB, and compares
with the main thread. It prints each call first, so that a crash shows which one it was."""

import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import torch
from op_samples import ALL, floats, map_floats, ops, results

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]


def differentiated(sample, arguments):
    return lambda: results(sample.ours, arguments)


def sample_calls():
    """The larger scale has many tiles, and is shared among threads."""
    for sample in ALL:
        for scale in (1, 2000):
            for dtype in FLOATS:
                label = f"{sample.name} {sample.variant} {dtype} {scale}"
                yield label, differentiated(sample, sample.arguments(dtype, scale))
            words = {*sample.name.split("_"), *sample.variant.split("-")}
            if words & {"softmax", "norm", "mean"}:
                continue
            for dtype in INTEGERS if "bag" not in words else []:
                arguments = map_floats(lambda x, d=dtype: x.abs().to(d), sample.make(scale))
                label = f"{sample.name} {sample.variant} {dtype} {scale}"
                yield label, lambda s=sample, a=arguments: s.op(*a)


def with_gradient(op, x, *options):
    return lambda: results(lambda x: floats(op(x, *options)), [x.requires_grad_()])


def deep_calls():
    """Those whose kernels nest deepest: long slices, long bags and tables of many windows."""
    long = torch.rand(1 << 22)
    yield "long cgf", with_gradient(ops.cgf_softmax, long, 0)
    yield "long product", with_gradient(ops.broadcasted_reduce, long, 0, "prod")

    hot = torch.cat([torch.zeros(30_000, dtype=torch.int64), torch.randint(1 << 21, (3000,))])
    for rows, columns in ((1 << 21, 1), (2000, 130)):
        table, indices = torch.randn(rows, columns), hot % rows
        for mode, sparse in itertools.product(range(3), (False, True)):
            bags = indices, torch.tensor([0, 32_000]), False, mode, sparse
            yield (
                f"long bags {rows} {mode} {sparse}",
                with_gradient(ops.embedding_bag, table, *bags),
            )
        flat, tables = torch.randn(rows * columns), (indices, [len(indices)], [rows], [columns])
        yield f"hot rows {rows}", with_gradient(ops.batch_index_select_dim0, flat, *tables)


def main(library, kib):
    torch.ops.load_library(library)
    torch.manual_seed(0)
    threading.stack_size(int(kib) * 1024)
    for threads in (1, 2):
        torch.set_num_threads(threads)
        with ThreadPoolExecutor(1) as small:
            for label, call in (*sample_calls(), *deep_calls()):
                print(label, threads, flush=True)
                got = small.submit(call).result()
                torch.testing.assert_close(got, call(), rtol=0, atol=0, equal_nan=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
