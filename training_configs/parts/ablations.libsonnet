// The changes behind the paper's Table 1 and Figure 3.
local matcher(settings) = { model+: { matcher+: settings } };

{
  // P → Q matches each token of Q against all of P, so it describes the hypothesis.
  only_p_to_q: matcher({ sides: 'hypothesis' }),
  only_q_to_p: matcher({ sides: 'premise' }),
  without(strategy):: matcher({ strategies: [s for s in super.strategies if s != strategy] }),
  perspectives(count):: matcher({ num_perspectives: count }),
}
