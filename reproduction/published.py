"""The rows of the paper's tables: a title, our config and the published figure."""

Rows = list[tuple[str, str, str]]

ABLATIONS: Rows = [
    ("Only P → Q", "ablations/quora_only_p_to_q", "87.74"),
    ("Only P ← Q", "ablations/quora_only_q_to_p", "87.47"),
    ("Without full matching", "ablations/quora_without_full", "87.86"),
    ("Without max-pooling", "ablations/quora_without_max_pooling", "87.64"),
    ("Without attentive", "ablations/quora_without_attentive", "87.87"),
    ("Without max-attentive", "ablations/quora_without_max_attentive", "87.98"),
    ("BiMPM", "quora", "88.69"),
]
BASELINES: Rows = [
    ("Siamese-CNN", "baselines/siamese_cnn", "79.60"),
    ("Multi-Perspective-CNN", "baselines/multi_perspective_cnn", "81.38"),
    ("Siamese-LSTM", "baselines/siamese_lstm", "82.58"),
    ("Multi-Perspective-LSTM", "baselines/multi_perspective_lstm", "83.21"),
    ("L.D.C.", "baselines/ldc", "85.55"),
    ("BiMPM", "quora", "88.17"),
]
ENTAILMENT: Rows = [
    ("Only P → Q", "ablations/snli_only_p_to_q", "85.6"),
    ("Only P ← Q", "ablations/snli_only_q_to_p", "86.3"),
    ("BiMPM", "snli", "86.9"),
    ("Ensemble of four", "snli_ensemble", "88.8"),
]
# The paper gives Figure 3 only as a picture.
PERSPECTIVES: Rows = [
    ("0", "ablations/quora_plain_cosine", ""),
    *((str(count), f"ablations/quora_perspectives_{count}", "") for count in (1, 5, 10, 15)),
    ("20", "quora", "88.69"),
]
BIMPM = {"quora": "88.17", "snli": "86.9", "trecqa": ".802 / .875", "wikiqa": ".718 / .731"}
MAIN = [
    name
    for data in BIMPM
    for name in (data, f"strong/{data}", f"fast/{data}", f"custom/{data}")
    + (f"transformer/{data}_with_matcher", f"transformer/{data}_without_matcher")
    * data.endswith("qa")
]
IN_A_TABLE = {*MAIN, *(name for _, name, _ in ABLATIONS + BASELINES + ENTAILMENT + PERSPECTIVES)}
