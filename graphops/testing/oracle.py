"""Running one op in real TensorFlow, which the `oracle` extra installs."""

from typing import Any

import numpy as np

from graphops.testing.trial import Call, holds_variable
from ops_registry import FailedPreconditionError, InvalidArgumentError
from ops_registry.core import Array, dtypes
from ops_registry.core.fields import InputPort


class NotInTensorFlow(Exception):
    """TensorFlow has no CPU kernel for the op with these dtypes."""


def run_in_tensorflow(call: Call) -> list[Array]:
    """Return the outputs of `tf.raw_ops`, then the variables afterwards. A refusal is an InvalidArgumentError."""
    try:
        import tensorflow as tf
    except ImportError:
        raise FailedPreconditionError('oracle="tensorflow" needs TensorFlow: pip install tensorflow-cpu') from None
    if not hasattr(tf.raw_ops, call.op_class.type):
        raise FailedPreconditionError(f"TensorFlow has no op {call.op_class.type}; its samples must say so")
    feeds, variables = {}, []

    def wire(port: InputPort[Any, Any], array: Array) -> Any:
        if holds_variable(port):
            variables.append(tf.Variable(array))
            return variables[-1].handle
        tensor = tf.compat.v1.placeholder(dtypes.name_of(array.dtype), [None] * array.ndim)
        feeds[tensor] = array
        return tensor

    def as_attr(kind: str, value: Any) -> Any:
        if kind == "tensor":
            return tf.make_tensor_proto(np.asarray(value))
        return dtypes.name_of(dtypes.as_dtype(value)) if kind == "type" else value

    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    attrs = {field.name: as_attr(field.kind, call.attrs[field.name]) for field in call.op_class.schema.attrs}
    try:
        with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
            built = getattr(tf.raw_ops, call.op_class.type)(**call.arguments(wire) | attrs)
            session.run([variable.initializer for variable in variables])
            outputs = [value for value in session.run(tf.nest.flatten(built), feeds) if value is not None]
            results = outputs + session.run(variables)
    except (tf.errors.OpError, ValueError, TypeError) as error:
        if "No OpKernel was registered" in str(error):
            raise NotInTensorFlow from None
        raise InvalidArgumentError(f"TensorFlow refuses it: {getattr(error, 'message', str(error))[-400:]}") from None
    return [np.array(value, object) if isinstance(value, bytes) else np.asarray(value) for value in results]
