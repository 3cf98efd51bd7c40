title: Twenty-two methods under label noise, on Minesweeper
question: >-
  On a heterophilous graph of two classes, with a 4-layer residual GCN and 8 paired noise draws, which methods beat
  plain cross-entropy? Pair noise is left out, since with two classes it is uniform noise.
seen:
  - A pilot of one run of each method under uniform noise with seed 42. It took 215 s, so 8 draws take about an hour.
  - sieve and standard on this graph with noise seed 42, and a few epochs of every method, to time them.
  - No run with this plan's seeds.

experiment:
  seed: 2028
  device: cpu
  dataset: {name: minesweeper, normalize: false}
  noise: £[{type: clean}, {type: uniform, rate: 0.3, seed: 2028}]
  model: {name: gcn, n_layers: 4, self_loop: false, use_residual: true, jk: cat}
  training:
    method: £[standard, sieve, gce, sce, apl, forward, backward, s_model, coteaching, jocor,
              positive_eigenvalues, gcod, community_defense, rtgnn, graphcleaner, unionnet, gnn_cleaner, erase,
              gnnguard, nrgnn, pi_gnn, cr_gnn]
  nrgnn_params: {edge_hidden: 64, n_p: 50, p_u: 0.8, alpha: 0.03, n_n: 50}
  pi_gnn_params: {start_epoch: 50}
  cr_gnn_params: {tau: 0.5, p: 0.8, beta: 0.2}
  rtgnn_params: {edge_hidden: 64, alpha: 1, th: 0.95, K: 100, n_neg: 100}
  graphcleaner_params: {k: 3, max_iter_classifier: 500}
  gnn_cleaner_params: {label_propagation_iterations: 50}
  erase_params: {n_embedding: 512, T: 5}

arms:
  - name: minesweeper
    runs: 1-8

analysis: {metric: roc_auc}

deviations:
  - text: >-
      The methods have the settings of configs/minesweeper.yaml, but the default schedule of at most 200 epochs with a
      patience of 20, in place of 300 and 100. PI-GNN therefore starts weighting after epoch 50.
    material: true
