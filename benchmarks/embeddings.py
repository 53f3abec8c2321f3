"""Sentence embeddings of docstrings, labeled by the package that ships them.

Usage: python -m benchmarks.embeddings output.npz

Needs onnxruntime, tokenizers and huggingface-hub, which downloads all-MiniLM-L6-v2. The texts
are those of the installed packages, so they vary a little with their versions.
"""

import ast
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

MODEL = "Xenova/all-MiniLM-L6-v2"
PACKAGES = [
    "asyncio",
    "email",
    "matplotlib",
    "pandas.core",
    "scipy.linalg",
    "scipy.signal",
    "scipy.stats",
    "sklearn",
]
TEXTS_PER_PACKAGE = 300
MIN_WORDS, MAX_WORDS = 8, 30
MAX_TOKENS = 48
BATCH_SIZE = 32


def read_docstrings(package):
    """The distinct docstrings of a package, each cut to the prose before its first section."""
    texts = set()
    for path in Path(find_spec(package).origin).parent.rglob("*.py"):
        if "tests" in path.parts:
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                words = (ast.get_docstring(node) or "").split("\nParameters\n")[0].split()
                if len(words) >= MIN_WORDS:
                    texts.add(" ".join(words[:MAX_WORDS]))
    return sorted(texts)


def embed_texts(texts):
    """Mean-pooled float32 embeddings of length 1."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)
    order = np.argsort([len(text) for text in texts])  # Similar lengths need less padding.
    X = np.empty((len(texts), 384), np.float32)
    for start in range(0, len(texts), BATCH_SIZE):
        batch = order[start : start + BATCH_SIZE]
        encodings = tokenizer.encode_batch([texts[i] for i in batch])
        # The tokenizer pads every text to 128 tokens.
        length = min(MAX_TOKENS, max(sum(encoding.attention_mask) for encoding in encodings))
        ids = np.array([encoding.ids[:length] for encoding in encodings])
        mask = np.array([encoding.attention_mask[:length] for encoding in encodings])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        X[batch] = (session.run(None, inputs)[0] * mask[..., None]).sum(axis=1)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def load_embeddings(path):
    """X and labels from the .npz file at ``path``, which is generated if it does not exist."""
    if not Path(path).exists():
        rng, texts, labels = np.random.default_rng(0), [], []
        for label, package in enumerate(PACKAGES):
            sample = rng.permutation(read_docstrings(package))[:TEXTS_PER_PACKAGE].tolist()
            texts += sample
            labels += [label] * len(sample)
        np.savez(path, X=embed_texts(texts), labels=labels)
    with np.load(path) as arrays:
        return arrays["X"], arrays["labels"]


if __name__ == "__main__":
    load_embeddings(sys.argv[1])
