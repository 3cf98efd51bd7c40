title: Twenty-two methods under label noise, on Amazon Photo
question: >-
  With a 2-layer GCN, labels on 80% of the nodes and 8 paired draws of the split and the noise, which methods beat
  plain cross-entropy?
seen:
  - A pilot of one run of each method under uniform noise with seed 42. It took 173 s, so 8 draws take about an hour.
  - In that pilot PI-GNN, with a start_epoch of 50, stopped on a plateau at 46%. Run for 300 epochs, it reached 93%.
  - sieve and standard on this graph with noise seed 42, and a few epochs of every method, to time them.
  - No run with this plan's seeds.

experiment:
  seed: 2028
  device: cpu
  dataset: {name: amazon-photo}
  noise: £[{type: clean}, {type: uniform, rate: 0.3, seed: 2028}, {type: pair, rate: 0.3, seed: 2028}]
  model: {name: gcn}
  training:
    method: £[standard, sieve, gce, sce, apl, forward, backward, s_model, coteaching, jocor,
              positive_eigenvalues, gcod, community_defense, rtgnn, graphcleaner, unionnet, gnn_cleaner, erase,
              gnnguard, nrgnn, pi_gnn, cr_gnn]
  nrgnn_params: {edge_hidden: 64, n_p: 50, p_u: 0.8, alpha: 0.03, n_n: 50}
  pi_gnn_params: {start_epoch: 150}
  cr_gnn_params: {tau: 0.5, p: 0.8, beta: 0.2}
  rtgnn_params: {edge_hidden: 64, alpha: 1, th: 0.95, K: 100, n_neg: 100}
  graphcleaner_params: {k: 3, max_iter_classifier: 500}
  gnn_cleaner_params: {label_propagation_iterations: 50}
  erase_params: {n_embedding: 512, T: 5}

arms:
  - name: amazon-photo
    runs: 1-8

deviations:
  - text: >-
      The methods have the settings of configs/amazon-photo.yaml, but the default schedule of at most 200 epochs with a
      patience of 20, in place of 300 and 100. PI-GNN starts weighting after epoch 150, and so cannot stop before.
    material: true
