# The sections of the form. The settings under `common` are always visible. Any other setting goes under
# "More settings" in the section whose `folded` list has the longest prefix of its key, so a new one needs no entry.
sections:
  - title: Data
    common: [dataset.name, dataset.edges, dataset.nodes, dataset.label]
    folded: [dataset.]
  - title: Noise
    common: [noise.type, noise.rate]
    folded: [noise.]
  - title: Methods
    common: [training.method]
    folded: []
  - title: Backbone
    common: [model.name, model.hidden_channels, model.n_layers, model.dropout]
    folded: [model.]
  - title: Training
    common: [training.epochs, training.patience, training.lr, training.weight_decay]
    folded: [training.]
  - title: Mini-batches
    common: [training.batch_size]
    folded: [training.sampler, training.final_eval]
  - title: Runs
    common: [num_runs, seed]
    folded: [""]

# The page starts with the first preset.
presets:
  - title: Quick demo
    summary: Three methods, with no download
    config:
      num_runs: 10
      dataset: {name: csbm, split: [0.1, 0.1, 0.8]}
      noise: {type: pair, rate: 0.3}
      model: {name: gcn}
      training: {method: £[standard, gce, sieve]}
  - title: Noise curve
    summary: Accuracy on Cora as the noise rises
    config:
      num_runs: 10
      noise: {type: uniform, rate: £[0, 0.1, 0.2, 0.3, 0.4, 0.5]}
      model: {name: gcn}
      training: {method: £[standard, gce, coteaching]}
  - title: A paper's comparison
    summary: GLNBench's 13 methods, on Cora
    config:
      num_runs: 10
      noise: {type: £[clean, uniform, pair], rate: 0.3}
      model: {name: gcn}
      training:
        method: £[standard, positive_eigenvalues, gcod, nrgnn, pi_gnn, cr_gnn, community_defense, rtgnn, graphcleaner,
          unionnet, gnn_cleaner, erase, gnnguard]
        epochs: 300
        patience: 100
      gcod_params: {uncertainty_lr: 0.1}
  - title: Large graph
    summary: Half a million nodes, in mini-batches
    config:
      num_runs: 3
      dataset: {name: csbm, split: [0.05, 0.01, 0.1], num_nodes: 500000}
      noise: {type: uniform, rate: 0.3}
      model: {name: gcn}
      training: {method: £[standard, gce], epochs: 30, patience: 5, batch_size: 1024}
