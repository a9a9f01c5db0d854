"""Greedy text generation by pretrained models, for a batch of one, beside PyTorch.

Both run Transformers' `generate` in float32, and must give the same tokens: graphops from a SavedModel of its
TensorFlow classes, and PyTorch eagerly. The weights come from huggingface.co.

It needs `pip install torch transformers`. The SavedModel is written by export_generate.py, which needs
`pip install tensorflow-cpu tf-keras transformers==4.49.0`. If those are in another environment, name its Python with
--exporter.
"""

import statistics
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
import transformers
from timing import command_line, print_row, take_turns

import graphops

NEW_TOKENS = 32
TEXT = (  # It is one sentence, so that no model stops before its last token.
    "The train to the coast leaves every morning at seven and reaches the last station shortly before noon, but most "
    "of the passengers get off in the villages along the river, where they work on the farms or in the paper mill, and"
)
MODELS = {
    "distilgpt2": ("distilbert/distilgpt2", transformers.AutoModelForCausalLM, TEXT),
    "t5_small": ("google-t5/t5-small", transformers.AutoModelForSeq2SeqLM, f"translate English to German: {TEXT}"),
}


def in_graphops(repository, threads, exporter):
    with tempfile.TemporaryDirectory() as folder:
        script = Path(__file__).with_name("export_generate.py")
        subprocess.run([exporter, script, repository, folder, str(NEW_TOKENS)], check=True)
        signature = graphops.load(folder, threads=threads).signatures["serving_default"]
    return lambda prompt: signature(input_ids=prompt, attention_mask=np.ones_like(prompt))["tokens"]


def in_pytorch(repository, model_class):
    model = model_class.from_pretrained(repository).float().eval()

    @torch.inference_mode()
    def generate(prompt):
        ids = torch.from_numpy(prompt).long()
        options = {"attention_mask": torch.ones_like(ids), "max_new_tokens": NEW_TOKENS, "do_sample": False}
        return model.generate(ids, **options).numpy()

    return generate


def race(name, options):
    """Return the cells of a model's row."""
    repository, model_class, text = MODELS[name]
    prompt = np.int32(transformers.AutoTokenizer.from_pretrained(repository)([text]).input_ids)
    ours, theirs = in_graphops(repository, options.threads, options.exporter), in_pytorch(repository, model_class)
    np.testing.assert_array_equal(ours(prompt), theirs(prompt))
    turns = take_turns({"graphops": ours, "PyTorch": theirs}, prompt, options.rounds)
    seconds = statistics.median(times["graphops"] for times in turns)
    lead = statistics.median(times["PyTorch"] / times["graphops"] for times in turns)
    return f"{name}, {prompt.size} + {NEW_TOKENS} tokens", f"{1e3 * seconds:.3g} ms", f"{lead:.2f}x"


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--model", action="append", choices=MODELS, help="can be repeated; the default is all")
    parser.add_argument("--exporter", default=sys.executable, metavar="PYTHON", help="what runs export_generate.py")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(options.threads)
    rows = [race(name, options) for name in options.model or MODELS]
    print_row("workload", "graphops", "PyTorch", is_header=True)
    for row in rows:
        print_row(*row)
    packages = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", "numba"))
    print(f"\nThreads: {options.threads}, {packages}")
