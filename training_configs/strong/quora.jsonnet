(import '../quora.jsonnet') + (import '../parts/strong.libsonnet') + {
  // Symmetry implies share_sides, and AllenNLP warns of a setting that it is given twice.
  model+: { symmetric: true, word_matcher+: { share_sides:: true } },
}
