// The baselines of the paper's Table 2, each to add to any data set's config.
// The sizes are this project's choices.
local baseline(settings) = {
  local embedder = super.model.embedder,
  model: { embedder: embedder { character_encoder: null }, dropout: 0.1 } + settings,
};
local sentence_vectors(encoder, perspectives) = baseline({
  type: 'bimpm_allennlp.SentenceVectorModel',
  encoder: encoder,
  num_perspectives: perspectives,
});
local cnn = { type: 'bimpm_allennlp.CnnSummarizer', windows: [1, 2, 3], num_filters: 200, output_dim: 200 };
local lstm = {
  type: 'bimpm_allennlp.MeanOfStates',
  encoder: { type: 'bimpm_allennlp.LstmEncoder', hidden_size: 100 },
};

{
  siamese_cnn: sentence_vectors(cnn, 0),
  siamese_lstm: sentence_vectors(lstm, 0),
  multi_perspective_cnn: sentence_vectors(cnn, 20),
  multi_perspective_lstm: sentence_vectors(lstm, 20),
  ldc: baseline({
    type: 'bimpm_allennlp.LexicalDecomposition',
    decomposer: { matching: 'local', window: 3, decomposition: 'orthogonal' },
    composer: { type: 'bimpm_allennlp.CnnSummarizer', windows: [1, 2, 3], num_filters: 500, activation: 'tanh' },
  }),
}
