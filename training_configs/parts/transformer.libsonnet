// Puts a pretrained transformer in the place of the word vectors, in any config.
function(name, tuned=false) {
  local indexers = { tokens: { type: 'pretrained_transformer_mismatched', model_name: name, max_length: 512 } },
  dataset_reader+: { token_indexers: indexers },
  model+: {
    embedder: {
      token_embedders: {
        tokens: { type: 'pretrained_transformer_mismatched', model_name: name, max_length: 512, train_parameters: tuned },
      },
    },
  },
  trainer+: { optimizer+: if tuned then { parameter_groups: [[['^embedder'], { lr: 2e-5 }]] } else {} },
}
