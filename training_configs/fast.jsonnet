// As custom.jsonnet, but with a fixed vector for each word piece, so that no transformer predicts.
// To learn from an archive of custom.jsonnet too, add "data_loader.teacher": "run/model.tar.gz".
(import 'custom.jsonnet') + {
  data_loader+: { typos: 0.6 },
  model+: {
    embedder+: { type: 'bimpm_allennlp.PieceVectors' },
    num_context_layers: 1,
    encoder: { type: 'bimpm_allennlp.LstmEncoder', hidden_size: 64 },
    matcher: self.word_matcher { strategies: ['max_pooling', { type: 'soft_alignment', hidden_size: 32 }] },
  },
}
