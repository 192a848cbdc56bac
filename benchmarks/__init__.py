"""Speed and memory as ratios against stock AllenNLP. See docs/speed.md."""
