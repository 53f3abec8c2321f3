"""Segment a photograph by colour, and show which pixels are in doubt.

Usage: python examples/segment_image.py [output.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

from fastclust import RoughFuzzyCMeans, plot

image = load_sample_image("china.jpg").astype(np.float32) / 255
pixels = image.reshape(-1, 3)

model = RoughFuzzyCMeans(6, random_state=0).fit(pixels)
segments = model.cluster_centers_[model.labels_]
in_doubt = model.boundary_.any(axis=1, keepdims=True)
print(f"{len(pixels):,} pixels, {model.n_iter_} iterations, {in_doubt.mean():.0%} in a boundary")

figure, axes = plt.subplots(2, 2, figsize=(12, 9), layout="compressed")
pictures = {
    "Photograph (danielbuechele on Flickr, CC BY 2.0)": pixels,
    "Each pixel in its cluster's colour": segments,
    "Boundary pixels in magenta": np.where(in_doubt, [1, 0, 1], segments),
}
for ax, (title, colours) in zip(axes.flat, pictures.items(), strict=False):
    ax.imshow(colours.reshape(image.shape))
    ax.set_title(title)
    ax.set_axis_off()
plot.rough_regions(model, pixels, ax=axes[1, 1])

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
