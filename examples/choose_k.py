"""Find the number of cultivars in the UCI wine data, and save the overview as choose_k.png."""

from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from fastclust import ConsensusClustering, adjusted_rand_score, plot

X, cultivars = load_wine(return_X_y=True)
model = ConsensusClustering(n_references=19, random_state=0).fit(scale(X))

columns = ("k", "stability", "silhouette", "pac", "p_value")
print("".join(f"{name:>12}" for name in columns))
for row in zip(*(model.scores_[name] for name in columns), strict=True):
    print("".join(f"{value:12.3g}" for value in row))
print(f"Chosen K: {model.n_clusters_}. About as stable: {model.alternatives_.tolist()}")
print(
    f"Adjusted Rand index with the cultivars: {adjusted_rand_score(cultivars, model.labels_):.2f}"
)

plot.consensus_overview(model).savefig("choose_k.png", dpi=120)
print("Saved choose_k.png")
