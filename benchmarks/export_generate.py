"""Export Transformers' greedy `generate` for a pretrained text model as a SavedModel, for generate.py.

It needs `pip install tensorflow-cpu tf-keras transformers==4.49.0`, since Transformers 5 has no TensorFlow classes.
"""

import argparse
import os

os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_USE_LEGACY_KERAS": "1"}

import tensorflow as tf
import transformers


def export(repository, folder, new_tokens):
    has_encoder = transformers.AutoConfig.from_pretrained(repository).is_encoder_decoder
    model_class = transformers.TFAutoModelForSeq2SeqLM if has_encoder else transformers.TFAutoModelForCausalLM
    model = model_class.from_pretrained(repository, use_safetensors=True)

    def generate(**inputs):
        return {"tokens": model.generate(**inputs, max_new_tokens=new_tokens, do_sample=False)}

    specs = {name: tf.TensorSpec([None, None], tf.int32, name) for name in ("input_ids", "attention_mask")}
    module = tf.Module()
    module.weights = list(model.weights)  # Not the model, whose every layer would be traced and saved too.
    tf.saved_model.save(module, folder, tf.function(generate).get_concrete_function(**specs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("folder")
    parser.add_argument("new_tokens", type=int)
    export(**vars(parser.parse_args()))
