"""Building the graph that computes what a PyTorch module does, so that each model is written once."""

from functools import reduce
from types import SimpleNamespace

import numpy as np
import torch

from graphops import functional as F
from graphops import nn, ops


class Formula(torch.nn.Module):
    """A function without weights, as PyTorch spells it and, if that differs, as graphops does."""

    def __init__(self, in_pytorch, in_graphops=None):
        super().__init__()
        self.forward, self.in_graphops = in_pytorch, in_graphops or in_pytorch


class OnImages(torch.nn.Sequential):
    """Layers that take and give channels first. Between them, graphops has its channels last."""


class Residual(torch.nn.Module):
    def __init__(self, body, shortcut):
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, x):
        return (self.body(x) + self.shortcut(x)).relu()


class Recurrence(torch.nn.LSTM):
    """An LSTM that gives only its outputs. It trains one bias, as graphops does."""

    def __init__(self, inputs, cells):
        super().__init__(inputs, cells)
        self.bias_hh_l0.requires_grad_(False)

    def forward(self, x):
        return super().forward(x)[0]


class Translation:
    """Adds nodes to the open graph, and remembers which layer stands for which module."""

    def __init__(self, model):
        self._prefixes = {module: f"{name}." if name else "" for name, module in model.named_modules()}
        self._layers = {}

    @property
    def variables(self):
        return [variable for layer in self._layers.values() for variable in layer.variables]

    def apply(self, module, *inputs):
        x, modules = inputs[0], torch.nn
        match module:
            case Formula():
                return module.in_graphops(*inputs)
            case OnImages():
                return F.transpose(self._in_turn(module, F.transpose(x, [0, 2, 3, 1])), [0, 3, 1, 2])
            case modules.Sequential():
                return self._in_turn(module, x)
            case Residual():
                return F.relu(self.apply(module.body, x) + self.apply(module.shortcut, x))
            case modules.TransformerEncoderLayer():
                x = self.apply(module.norm1, x + self.apply(module.self_attn, x))
                return self.apply(module.norm2, x + self.apply(module.linear2, F.gelu(self.apply(module.linear1, x))))
            case modules.ReLU():
                return F.relu(x)
            case modules.Flatten():
                return F.reshape(x, [x.shape[0], -1])
            case modules.MaxPool2d():
                return F.max_pool(x, module.kernel_size, module.stride, module.padding)
            case modules.AdaptiveAvgPool2d(output_size=1):
                return F.mean(x, (1, 2), keepdims=True)
        layer = self._layers[self._prefixes[module]] = _layer_for(module, x.dtype)
        if not isinstance(module, Recurrence):
            return layer(x)
        (weight, bias), state = layer.variables, np.zeros((x.shape[1], layer.cells), x.dtype)
        return ops.BlockLSTMV2(x.shape[0], x, state, state, weight, *[state[0]] * 3, bias).h  # Time comes first.

    def converted(self, tensors):
        """Return an array for each variable, given PyTorch's weights or their gradients by name."""
        arrays = {name: tensor.detach().double().cpu().numpy() for name, tensor in tensors.items()}
        holder = SimpleNamespace(variables={})
        for prefix, layer in self._layers.items():
            layer.load_pytorch(holder, arrays, prefix)
        return holder.variables

    def _in_turn(self, modules, x):
        return reduce(lambda y, module: self.apply(module, y), modules, x)


def _layer_for(module, dtype):
    match module:
        case torch.nn.Linear():
            return nn.Linear(module.in_features, module.out_features, dtype=dtype)
        case torch.nn.Conv2d():
            sizes = module.in_channels, module.out_channels, module.kernel_size, module.stride, module.padding
            return nn.Conv2D(*sizes, module.dilation, groups=module.groups, bias=module.bias is not None, dtype=dtype)
        case torch.nn.BatchNorm2d():
            return nn.BatchNorm(module.num_features, dtype=dtype)
        case torch.nn.LayerNorm():
            return nn.LayerNorm(*module.normalized_shape, dtype=dtype)
        case torch.nn.Embedding():
            return nn.Embedding(module.num_embeddings, module.embedding_dim)
        case torch.nn.MultiheadAttention():
            return nn.MultiHeadAttention(module.embed_dim, module.num_heads, dtype=dtype)
        case Recurrence():
            return nn.LSTM(module.input_size, module.hidden_size, dtype=dtype)
    raise NotImplementedError(f"there is no translation of {module}")
