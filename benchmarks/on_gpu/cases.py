"""What is checked and timed. Each function yields names and Cases, the most important first.

It is given `n`, which makes a size smaller for a rehearsal.
"""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import torch
from timing import LSTM_SHAPES
from torch import nn

from graphops import functional as F
from on_gpu.races import Case, Ids, Work
from on_gpu.translation import Formula, OnImages, Recurrence, Residual

WORDS = 10_000
PRODUCT = partial(Formula, lambda a, b: a @ b)


def _both_ways(name, case):
    """Yield a case as it is, and with graphops's own kernels in place of cuBLAS and cuDNN."""
    yield name, case
    yield f"{name}, own kernels", replace(case, uses_libraries=False)


def _lstm(n, sizes, **options):
    steps, batch, inputs, cells = (n(int(size)) for size in sizes.split(","))
    return Case(partial(Recurrence, inputs, cells), [(steps, batch, inputs)], **options)


def _product(n, rows, depth, columns, **options):
    return Case(PRODUCT, [(n(rows), n(depth)), (n(depth), n(columns))], **options)


def _small_cnn(n):
    """As in models.py."""
    layers = []
    for inputs, outputs in pairwise([3, n(32), n(64), n(128)]):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    head = nn.Flatten(), nn.Linear(16 * n(128), n(128)), nn.ReLU(), nn.Linear(n(128), 10)
    return nn.Sequential(OnImages(*layers), *head)


def _resnet_18(n):
    def normalized(inputs, outputs, window, stride=1):
        return nn.Conv2d(inputs, outputs, window, stride, window // 2, bias=False), nn.BatchNorm2d(outputs)

    layers = [*normalized(3, n(64), 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    for inputs, outputs in pairwise(map(n, [64, 64, 64, 128, 128, 256, 256, 512, 512])):
        stride = 1 if inputs == outputs else 2
        body = nn.Sequential(*normalized(inputs, outputs, 3, stride), nn.ReLU(), *normalized(outputs, outputs, 3))
        layers.append(Residual(body, nn.Sequential(*(normalized(inputs, outputs, 1, 2) if stride == 2 else ()))))
    return nn.Sequential(OnImages(*layers, nn.AdaptiveAvgPool2d(1)), nn.Flatten(), nn.Linear(n(512), n(1000)))


def _transformer(n, layers, heads, batch, steps, classes=5, **options):
    """An encoder as in models.py, with heads of 64 features and a prediction at each step."""

    def model():
        width = n(heads) * n(64)
        blocks = [
            nn.TransformerEncoderLayer(width, n(heads), 4 * width, 0, "gelu", batch_first=True)
            for _ in range(n(layers))
        ]
        return nn.Sequential(nn.Embedding(n(WORDS), width), *blocks, nn.Linear(width, classes))

    return Case(model, [Ids((n(batch), n(steps)), n(WORDS))], **options)


def lstms(n):
    for work, suffix in ((Work.FORWARD, ""), (Work.GRADIENTS, " with gradients")):
        for sizes in LSTM_SHAPES:
            yield f"LSTM {sizes}{suffix}", _lstm(n, sizes, work=work, target=2 if sizes.split(",")[1] == "1" else 1)


def products(n):
    for sizes in ((4096, 4096, 4096), (512, 512, 512), (1024, 768, 3072), (64, 4096, 1024)):
        yield from _both_ways("product {} x {} x {}".format(*sizes), _product(n, *sizes))
    for precision in ("tf32", "float16", "bfloat16"):
        yield f"product 4096 x 4096 x 4096 in {precision}", _product(n, 4096, 4096, 4096, precision=precision)


def models(n):
    def tagger():
        return nn.Sequential(Recurrence(n(128), n(256)), nn.Linear(n(256), 17))

    for batch in (32, 1):
        yield f"ResNet-18, {batch} x 224 x 224", Case(partial(_resnet_18, n), [(n(batch), 3, n(224), n(224))], target=1)
    yield "transformer of 12 layers of 768, 8 x 512", _transformer(n, 12, 12, 8, 512, target=1)
    yield "transformer of 4 layers of 256, 1 x 128", _transformer(n, 4, 4, 1, 128, target=1)
    yield "small CNN, 8 x 32 x 32", Case(partial(_small_cnn, n), [(n(8), 3, 32, 32)], target=1)
    yield "training that transformer, 32 x 128", _transformer(n, 4, 4, 32, 128, n(WORDS), work=Work.TRAINING)
    yield "training an LSTM 100,16,128,256", Case(tagger, [(n(100), n(16), n(128))], Work.TRAINING)


def _odd_lstms(n):
    """Ragged shares of the cells and of the batch, and weights that are too many for the processors to hold."""
    for sizes in ("37,3,45,301", "9,131,33,77", "5,7,64,2048"):
        yield f"LSTM {sizes} with gradients", _lstm(n, sizes, work=Work.GRADIENTS)
    yield "LSTM 20,5,30,200 in float64", _lstm(n, "20,5,30,200", work=Work.GRADIENTS, precision="float64")
    yield "LSTM 50,16,128,256, own kernels", _lstm(n, "50,16,128,256", work=Work.GRADIENTS, uses_libraries=False)


def _odd_products(n):
    """Ragged and unaligned tiles, a split depth and thin factors. Gradients bring in the transposed layouts."""

    def dense():
        return nn.Sequential(nn.Linear(n(1000), n(1000)), nn.ReLU())

    for sizes in ((2051, 1027, 1539), (100, 20_000, 60), (1, 4096, 4096)):
        name = "product {} x {} x {} with gradients".format(*sizes)
        yield from _both_ways(name, _product(n, *sizes, work=Work.GRADIENTS))
    stacks = [(n(48), n(130), n(68)), (n(48), n(68), n(260))]
    yield from _both_ways("stack of products with gradients", Case(PRODUCT, stacks, Work.GRADIENTS))
    yield from _both_ways("product, bias and ReLU", Case(dense, [(n(2000), n(1000))]))
    for precision in ("float16", "bfloat16", "float64"):
        case = _product(n, 1000, 520, 777, work=Work.GRADIENTS, precision=precision)
        yield from _both_ways(f"product in {precision} with gradients", case)


def _windows(n):
    def on_images(layer, channels, **options):
        return Case(lambda: OnImages(layer()), [(n(8), channels, n(57) + 4, n(62) + 4)], Work.GRADIENTS, **options)

    wide = n(64)
    for name, layer in {
        "3 x 3": partial(nn.Conv2d, wide, n(96), 3, padding=1),
        "strided": partial(nn.Conv2d, wide, n(33), (5, 4), 2, (2, 0)),
        "dilated": partial(nn.Conv2d, wide, wide, 3, dilation=2),
        "depthwise": partial(nn.Conv2d, wide, wide, 3, padding=1, groups=wide),
    }.items():
        yield from _both_ways(f"{name} convolution with gradients", on_images(layer, wide))
    for precision in ("tf32", "float16"):
        layer = partial(nn.Conv2d, wide, wide, 3, padding=1)
        yield f"convolution in {precision} with gradients", on_images(layer, wide, precision=precision)
    yield "max pool with gradients", on_images(partial(nn.MaxPool2d, 3, 2, 1), wide)


def _attention(n):
    def attended(query, key, value):
        return F.softmax(query @ F.transpose(key, [0, 1, 3, 2]) * query.shape[-1] ** -0.5) @ value

    model = partial(Formula, nn.functional.scaled_dot_product_attention, attended)
    for queries, keys, features, precision in (
        (1000, 1000, 64, "float32"),
        (77, 515, 40, "float32"),
        (1, 4099, 128, "float32"),
        (512, 512, 64, "float16"),
    ):
        shapes = [(n(2), n(6), n(steps), n(features)) for steps in (queries, keys, keys)]
        name = f"attention of {queries} to {keys} x {features} in {precision}"
        yield name, Case(model, shapes, precision=precision)
    yield "transformer with gradients", _transformer(n, 1, 4, 5, 203, work=Work.GRADIENTS)


def _folds(n):
    """Rows that a block shares or that take several passes, and atomics that meet."""
    for name, theirs, ours in (
        ("sum", torch.sum, F.sum),
        ("argmax", torch.argmax, F.argmax),
        ("scan", torch.cumsum, F.cumsum),
    ):
        for rows, columns, axis in ((3, 1_000_003, 1), (100_003, 37, 0), (5000, 300, 1)):
            model = partial(Formula, partial(theirs, dim=axis), partial(ours, axis=axis))
            yield f"{name} of {rows} x {columns} along {axis}", Case(model, [(n(rows), n(columns))])
    for rows, columns in ((4099, 768), (9, 50_257)):
        shapes, softmax = [(n(rows), n(columns))], partial(Formula, partial(torch.softmax, dim=-1), F.softmax)
        yield f"softmax of {rows} x {columns} with gradients", Case(softmax, shapes, Work.GRADIENTS)
        layer = partial(nn.LayerNorm, n(columns))
        yield f"layer norm of {rows} x {columns} with gradients", Case(layer, shapes, Work.GRADIENTS)
    table = partial(nn.Embedding, n(100), n(300))
    yield "embedding with gradients", Case(table, [Ids((n(64), n(500)), n(100))], Work.GRADIENTS)


def edges(n):
    """Shapes that are only checked. The samples of `check_op` are too small to take these paths of the kernels."""
    for family in (_odd_lstms, _odd_products, _windows, _attention, _folds):
        yield from family(n)
