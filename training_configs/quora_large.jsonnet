// The layers and widths of allennlp-models' own BiMPM config.
local matcher(strategies) = { num_perspectives: 10, plain_cosine: true, share_sides: true, strategies: strategies };
local pooled_and_attentive = ['max_pooling', 'attentive', 'max_attentive', 'mean_pooling'];

(import 'quora.jsonnet') + {
  model+: {
    embedder+: { character_encoder+: { bidirectional: true } },
    word_matcher: matcher(pooled_and_attentive),
    encoder+: { hidden_size: 200 },
    num_context_layers: 2,
    matcher: matcher(['full'] + pooled_and_attentive),
    aggregator+: { num_layers: 2, dropout: 0.1 },
    head+: { activations: 'relu' },
  },
  trainer+: { optimizer+: { lr: 0.0005 }, grad_clipping: 5.0 },
}
