"""The equations, written as slowly and plainly as possible, for float64."""

import torch


def cos(u, v):
    if not u.any() or not v.any():
        return 0 * (u @ v)
    return (u @ v) / (u.norm() * v.norm())


def f(u, v, weights):
    return torch.stack([cos(w * u, w * v) for w in weights])


def full(token, other, weights, direction):
    return f(token, other[0] if direction == 1 else other[-1], weights)


def max_pooling(token, other, weights, direction):
    return torch.stack([f(token, q, weights) for q in other]).max(0).values


def mean_pooling(token, other, weights, direction):
    return sum(f(token, q, weights) for q in other) / len(other)


def attentive(token, other, weights, direction):
    a = [cos(token, q) for q in other]
    return f(token, sum(a_j * q for a_j, q in zip(a, other, strict=True)) / sum(a), weights)


def max_attentive(token, other, weights, direction):
    return f(token, max(other, key=lambda q: cos(token, q).item()), weights)


def describe(p, p_mask, q, q_mask, strategies):
    """P's features. `strategies` pairs each function above with its (directions, l, size) W."""
    width = sum(weights.shape[0] * weights.shape[1] for _, weights in strategies)
    features = p.new_zeros(*p.shape[:2], width)
    for b, i in p_mask.nonzero().tolist():
        if not q_mask[b].any():
            continue
        values = []
        for strategy, weights in strategies:
            for d, w in enumerate(weights):
                half = slice(d * w.shape[1], (d + 1) * w.shape[1])
                values.append(strategy(p[b, i, half], list(q[b, q_mask[b], half]), w, d))
        features[b, i] = torch.cat(values)
    return features


def decompose(s, sentence, matching, window, decomposition):
    """L.D.C.'s similar and dissimilar parts of one word."""
    a = [cos(s, t) for t in sentence]
    best = max(range(len(a)), key=lambda j: a[j].item())
    if matching == "max":
        m = sentence[best]
    else:
        near = [j for j in range(len(a)) if matching == "global" or abs(j - best) <= window]
        m = sum(a[j] * sentence[j] for j in near) / sum(a[j] for j in near)
    if decomposition == "rigid":
        return torch.cat([s, 0 * s] if torch.allclose(s, m) else [0 * s, s])
    if decomposition == "linear":
        return torch.cat([cos(s, m) * s, (1 - cos(s, m)) * s])
    along = (s @ m) / (m @ m) * m
    return torch.cat([along, s - along])
