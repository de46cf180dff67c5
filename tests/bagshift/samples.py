import numpy as np


def site(n_bags=40, seed=0, shift=0.0):
    """Bags of three features, of which every other has a tell-tale second instance."""
    rng = np.random.default_rng(seed)
    bags = [rng.normal(size=(3 + n % 3, 3)).astype("float32") / 4 + shift for n in range(n_bags)]
    for bag in bags[1::2]:
        bag[1, 0] += 4
    return bags, ["no", "yes"] * (n_bags // 2)


def probabilities(bag):
    """A user's own model, which knows the tell-tale instance."""
    chance = 1 / (1 + np.exp(2 - float(np.asarray(bag)[:, 0].max())))
    return [1 - chance, chance]


SOURCE = {"dictionary": [[1, 0, 0]], "weights": [1], "intercept": -2, "classes": ["no", "yes"]}
