"""Pickled models, which are sent to the workers of a cluster and unpickled once on each."""

import hashlib
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cloudpickle
import dask

from graphops.models.model import DEFAULT_SIGNATURE, Model, Signature
from graphops.runtime.lru_cache import LruCache
from ops_registry import InvalidArgumentError
from ops_registry.core import Array

_KEPT_MODELS = 4  # on each worker, with their plans, for later jobs

_unpacked: LruCache[Signature] = LruCache(_KEPT_MODELS)
_unpacking = threading.Lock()


class PickledModel:
    """A pickled signature. It stays bytes while the scheduler and the workers hand it on."""

    def __init__(self, signature: Signature) -> None:
        self._data = cloudpickle.dumps(signature)
        self._digest = hashlib.sha256(self._data).hexdigest()

    def as_task(self) -> Any:
        """Wrap it in a Dask task. Unlike scattered data, that is kept by the scheduler, and so outlives any worker."""
        return dask.delayed(self, name=f"model-{self._digest}", traverse=False)

    def run(self, inputs: Mapping[str, object]) -> dict[str, Array]:
        """Run a clone, so that no result depends on what the worker did before, and a task can be repeated."""
        with _unpacking:
            if (signature := _unpacked.get(self._digest)) is None:
                _unpacked.put(self._digest, signature := cloudpickle.loads(self._data), 1)
        results = replace(signature, session=signature.session.clone())(**inputs)
        return {name: array for name, array in results.items() if array is not None}


def signature_of(model: Model | Signature) -> Signature:
    """A model stands for its only signature, or else for its default one."""
    if isinstance(model, Signature):
        return model
    if not isinstance(model, Model):
        raise InvalidArgumentError(f"expected a Model or a Signature, not {model!r}")
    return model.signatures[next(iter(model.signatures)) if len(model.signatures) == 1 else DEFAULT_SIGNATURE]
