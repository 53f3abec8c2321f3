"""How often each rule finds the known K: ``python -m benchmarks.k_rules --help``."""

import warnings
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

from benchmarks import known_k
from fastclust import ConsensusClustering, evaluate
from fastclust.consensus._k_selection import CRITERIA, select_k_index

INDICES = ("silhouette", "calinski_harabasz")
RULES = (*CRITERIA, *INDICES)


def choices(problem, n_init):
    """Each rule's K from one fit. The two indices score that fit's final labels."""
    model = ConsensusClustering(problem.ks, n_init=n_init, random_state=0).fit(problem.X)
    indices = evaluate(problem.X, [r.labels for r in model.results_.values()], scores=INDICES)
    rows = [select_k_index(model.scores_, criterion, len(problem.X)) for criterion in CRITERIA]
    rows += [indices[name].argmax() for name in INDICES]
    return dict(zip(RULES, model.scores_["k"][rows].tolist(), strict=True))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells, *RULES)
    print("|---" * len(cells) + "|--:" * len(RULES) + "|")


def report_each(problems, n_init):
    right = Counter()
    print_header("Data", "K")
    for problem in problems:
        chosen = choices(problem, n_init)
        right.update(rule for rule in RULES if chosen[rule] in problem.answers)
        cells = (k if k in problem.answers else f"**{k}**" for k in chosen.values())
        print_row(problem.name, " or ".join(map(str, sorted(problem.answers))), *cells)
    print_row("Right", "", *(right[rule] for rule in RULES))


def report_families(seeds, n_init):
    total, low = Counter(), Counter()
    print_header(f"Family, {len(seeds)} sets each")
    for family in known_k.FAMILIES:
        right = Counter()
        for problem in known_k.generate_problems(family, seeds):
            chosen = choices(problem, n_init)
            right.update(rule for rule in RULES if chosen[rule] in problem.answers)
            low.update(rule for rule in RULES if chosen[rule] < min(problem.answers))
        total += right
        name = known_k.get_family_name(family).replace("_", "-") + " *" * (
            family in known_k.HELD_OUT
        )
        print_row(name, *(right[rule] for rule in RULES))
    count = len(seeds) * len(known_k.FAMILIES)
    print_row(f"Right, of {count}", *(total[rule] for rule in RULES))
    print_row("Too low", *(low[rule] for rule in RULES))
    print_row("Too high", *(count - total[rule] - low[rule] for rule in RULES))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--public", type=Path, help="a directory of Gagolewski's benchmark sets")
    parser.add_argument("--n-init", type=int, default=ConsensusClustering().n_init)
    # The default rule was designed on seeds under 100.
    parser.add_argument("--seeds", type=int, nargs=2, default=(1000, 1020), metavar=("FROM", "TO"))
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "K=.* is the top")
    public = known_k.load_public_sets(arguments.public) if arguments.public else ()
    report_each([*public, *known_k.load_bundled_sets()], arguments.n_init)
    report_families(range(*arguments.seeds), arguments.n_init)
