"""Finds topics in sentence embeddings. The sentences and their embeddings are simulated."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import fastclust
from fastclust import plot

SUBJECTS = "refund", "password", "delivery", "invoice", "battery", "subscription"
TEMPLATES = "Help with my {}", "The {} is wrong", "A question about the {}", "Still no {}"


def simulate_embeddings(sentence_count, seed):
    """A frame of 384-dimensional unit vectors, indexed by sentence, as an encoder gives them."""
    directions = np.random.default_rng(0).normal(size=(len(SUBJECTS), 384))
    rng = np.random.default_rng(seed)
    topics = rng.choice(len(SUBJECTS), sentence_count, p=[0.3, 0.2, 0.2, 0.12, 0.1, 0.08])
    vectors = directions[topics] * rng.uniform(0.3, 0.9, (sentence_count, 1))
    vectors += rng.normal(size=vectors.shape)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    sentences = [rng.choice(TEMPLATES).format(SUBJECTS[topic]) for topic in topics]
    return pd.DataFrame(vectors.astype(np.float32), sentences)


embeddings = simulate_embeddings(3000, seed=1)
new_embeddings = simulate_embeddings(5, seed=2)

# --8<-- [start:analysis]
selection = fastclust.select_k(embeddings, range(2, 13), metric="cosine", random_state=0)
print(selection)

# The most typical sentence of each topic names it.
description = fastclust.describe_clusters(
    embeddings, selection.labels, metric="cosine", n_exemplars=1
)
names = description.exemplars["name"]
print(description.to_frame("samples").nsmallest(3, "margin"))  # The most ambiguous sentences.

model = selection.get_model()  # It holds only the centers.
print(pd.Series(names[model.predict(new_embeddings)], new_embeddings.index))

plot.silhouette_diagram(embeddings, names[selection.labels], metric="cosine")
plt.savefig("embedding_topics.png", bbox_inches="tight")
# --8<-- [end:analysis]
