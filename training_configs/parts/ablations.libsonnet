// The changes behind the paper's Table 1 and Figure 3.
local matcher(settings) = { model+: { matcher+: settings } };

{
  // As in the paper's tables, P → Q matches each token of P against all of Q.
  only_p_to_q: matcher({ sides: 'premise' }),
  only_q_to_p: matcher({ sides: 'hypothesis' }),
  without(strategy):: matcher({ strategies: [s for s in super.strategies if s != strategy] }),
  perspectives(count):: matcher({ num_perspectives: count }),
}
