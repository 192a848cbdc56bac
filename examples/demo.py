"""Trains the demo model, evaluates it on topics that it has not seen, and tries a few pairs."""

from allennlp.commands.evaluate import evaluate_from_archive
from allennlp.commands.train import train_model_from_file
from allennlp.predictors import Predictor

PAIRS = [
    ("How do I sharpen a chisel?", "What's the best way to sharpen a chisel?"),
    ("How do I sharpen a chisel?", "Where can I buy a good chisel?"),
    ("Why do cats purr at night?", "What makes cats purr at night?"),
    ("Why do cats purr at night?", "How much does a violin cost?"),
]

if __name__ == "__main__":
    train_model_from_file("training_configs/demo.jsonnet", "runs/demo", force=True)
    metrics = evaluate_from_archive("runs/demo/model.tar.gz", "fixtures/sample/test.tsv")
    print(f"\nAccuracy on unseen topics: {metrics['accuracy']:.1%} (chance is 50%)\n")
    predictor = Predictor.from_path("runs/demo/model.tar.gz", import_plugins=False)
    for pair, result in zip(PAIRS, predictor.predict_many(PAIRS), strict=True):
        label = result["label"]
        print(f"{label:>9} {result['probabilities'][label]:4.0%}  {pair[0]}  |  {pair[1]}")
