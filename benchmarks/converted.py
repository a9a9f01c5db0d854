"""A TensorFlow function in the peers that convert it to a format of their own.

Each gets its best form: frozen, at the fed shape, and in float32.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import openvino
import tf2onnx
from ai_edge_litert.interpreter import Interpreter
from harness import onnx_model_function, tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def converted_peers(function, x, threads):
    """Return `function` of one array in each peer, or None for one that cannot run it."""
    concrete = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(x.shape, x.dtype, "x"))
    frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=False, aggressive_inlining=True)
    peers = {}
    for name, convert in {"ONNX Runtime": _in_onnx_runtime, "OpenVINO": _in_openvino, "LiteRT": _in_litert}.items():
        try:
            peers[name] = convert(frozen, threads)
            peers[name](x)
        except Exception as error:  # Each converter raises classes of its own.
            print(f"{name}: {error}", file=sys.stderr)
            peers[name] = None
    return peers


def _erfc_as_erf(graph, node, name, arguments):
    """ONNX has no Erfc, which is in Keras's GELU."""
    one = graph.make_const(f"{name}/one", np.ones((), np.float32))
    erf = graph.make_node("Erf", node.input)
    node.type = "Sub"
    graph.replace_inputs(node, [*one.output, *erf.output])


def _in_onnx_runtime(frozen, threads):
    model, _ = tf2onnx.convert.from_graph_def(
        frozen.graph.as_graph_def(),
        input_names=[frozen.inputs[0].name],
        output_names=[frozen.outputs[0].name],
        custom_op_handlers={"Erfc": (_erfc_as_erf, [])},
        opset=17,
    )
    return onnx_model_function(model, threads)


def _in_openvino(frozen, threads):
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "frozen.pb")
        file.write_bytes(frozen.graph.as_graph_def().SerializeToString())
        model = openvino.Core().compile_model(file, "CPU", settings)
    request, output = model.create_infer_request(), model.output(frozen.outputs[0].name)
    return lambda x: request.infer([x])[output]


def _in_litert(frozen, threads):
    flatbuffer = tf.lite.TFLiteConverter.from_concrete_functions([frozen]).convert()
    interpreter = Interpreter(model_content=flatbuffer, num_threads=threads)
    interpreter.allocate_tensors()
    fed, fetched = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]

    def run(x):
        interpreter.set_tensor(fed, x)
        interpreter.invoke()
        return interpreter.get_tensor(fetched)

    return run
