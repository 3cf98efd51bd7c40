title: GLNBench's noisy Cora columns, with 30 draws in place of 3
question: >-
  Under GLNBench's own protocol, which of the orderings in its published GCN table hold over 30 paired noise draws,
  of which its three are the first?
seen:
  - GLNBench's published Cora table.
  - Runs 1 to 3 of these cells, runs 4 to 10 of some, and all 30 of standard, while the methods were being written.
  - A leaderboard of the same methods on Cora, with other seeds and a shorter schedule.

experiment:
  seed: 42
  device: cpu
  dataset: {name: cora}
  noise: £[{type: uniform, rate: 0.3, seed: 42}, {type: pair, rate: 0.3, seed: 42}]
  model: {name: gcn}
  training:
    method: £[standard, positive_eigenvalues, gcod, community_defense, rtgnn, graphcleaner, unionnet, gnn_cleaner,
              erase, gnnguard, nrgnn, pi_gnn, cr_gnn]
    epochs: 300
    patience: 100
    select_in_warmup: false
  gcod_params: {uncertainty_lr: 0.1}
  nrgnn_params: {edge_hidden: 64, n_p: 50, p_u: 0.8, alpha: 0.03, n_n: 50}
  pi_gnn_params: {start_epoch: 200, norm: 10000}
  cr_gnn_params: {tau: 0.5, p: 0.8, beta: 0.2}
  rtgnn_params: {edge_hidden: 64, alpha: 1, th: 0.95, K: 100, n_neg: 100}
  graphcleaner_params: {k: 3, max_iter_classifier: 500}
  gnn_cleaner_params: {label_propagation_iterations: 50}
  erase_params: {n_embedding: 512, T: 5}

arms:
  - name: cora
    runs: 1-30
