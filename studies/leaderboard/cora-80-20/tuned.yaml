# Written by `noisegraph tune`: the best of 8 trials in each search, on 1 noise draws of their own.
# The values under `tuned` fill the keys that the rest of this file leaves unset.
seed: 30000
device: cpu
model:
  name: gcn
training:
  method:
    sweep:
    - standard
    - sieve
    - smoothed_lr
    - label_propagation
    - correct_and_smooth
    - apl
    - backward
    - cgnn
    - clnode
    - community_defense
    - coteaching
    - cp
    - cr_gnn
    - dgnn
    - dnd_net
    - erase
    - forward
    - gce
    - gcod
    - gnn_cleaner
    - gnnguard
    - graphcleaner
    - icgnn
    - jocor
    - lcat
    - nrgnn
    - pi_gnn
    - positive_eigenvalues
    - r2lp
    - rncgln
    - rtgnn
    - s_model
    - sce
    - tss
    - unionnet
  epochs: 200
  patience: 50
  per_method:
    standard:
      patience: 100
    correct_and_smooth:
      lr: 0.0115
      weight_decay: 0.00409
      epochs: 200
      patience: 50
    backward:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    community_defense:
      patience: 200
    dnd_net:
      patience: 200
    erase:
      lr: 0.00131
      weight_decay: 3.32e-06
      epochs: 200
      patience: 50
    gce:
      lr: 0.0103
      weight_decay: 1.98e-06
      epochs: 200
      patience: 20
    gcod:
      lr: 0.00338
      weight_decay: 1.11e-05
      epochs: 400
      patience: 100
    gnn_cleaner:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    gnnguard:
      patience: 200
    graphcleaner:
      patience: 200
    icgnn:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    lcat:
      lr: 0.0103
      weight_decay: 6.23e-06
      epochs: 400
      patience: 20
    pi_gnn:
      lr: 0.022
      weight_decay: 8.68e-05
      epochs: 400
      patience: 100
    rncgln:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    rtgnn:
      patience: 200
      lr: 0.001
    s_model:
      patience: 200
    sce:
      patience: 200
    tss:
      lr: 0.0113
      weight_decay: 9.5e-05
      epochs: 200
      patience: 100
    unionnet:
      patience: 200
cr_gnn_params:
  tau: 0.5
  p: 0.8
  beta: 0.2
erase_params:
  n_embedding: 512
  T: 4
  gam2: 3.71
  eps: 0.0482
  alpha: 0.474
  beta: 0.317
  variant: authors
gcod_params:
  uncertainty_lr: 0.185
  momentum: 0.482
  temperature: 0.829
  similarity_mode: correction
  variant: null
gnn_cleaner_params:
  label_propagation_iterations: 12
  clean_set_ratio: 0.584
graphcleaner_params:
  k: 3
  max_iter_classifier: 500
nrgnn_params:
  edge_hidden: 64
  n_p: 50
  p_u: 0.8
  alpha: 0.03
  n_n: 50
  variant: authors
pi_gnn_params:
  start_epoch: 4
  miself: false
  variant: authors
rtgnn_params:
  edge_hidden: 64
  alpha: 1
  th: 0.95
  K: 100
  n_neg: 100
  variant: authors
search_space:
  training.epochs:
  - 200
  - 400
  training.patience:
  - 20
  - 50
  - 100
  model.normalization:
  - none
  - layer
  erase_params.n_embedding:
  - 32
  - 128
  - 512
  rncgln_params.head_width:
  - 4
  - 8
  - 16
  rncgln_params.feed_forward:
  - 128
  - 256
dataset:
  name: cora
  val_share: 0.2
noise:
  type:
    sweep:
    - uniform
    - pair
  rate: 0.3
  seed: 30000
sieve_params:
  width: 20
  restart: 0.262
  ridge: 13.2
  temperature: 0.798
  unlabelled_weight: 1.45
smoothed_lr_params:
  width: 22
  restart: 0.102
  penalty: 11.3
correct_and_smooth_params:
  correct_alpha: 0.699
  smooth_alpha: 0.896
backward_params:
  anchor_quantile: 0.917
  identity_mix: 0.64
gce_params:
  q: 0.133
gnnguard_params:
  variant: authors
icgnn_params:
  alpha: 0.587
  temperature: 0.265
  pseudo_weight: 0.173
  K: 12
lcat_params:
  heads: 4
rncgln_params:
  contrast_weight: 1.49
  tau: 2.19
  order: 1
  confidence: 0.708
  head_width: 4
  feed_forward: 256
  dropout: 0.417
tss_params:
  start: 0.764
  duration: 0.339
  pretrain_epochs: 49
tuned:
- where:
    training.method: standard
  settings:
    model.hidden_channels: 16
    model.normalization: none
    training.patience: 100
- where:
    training.method: sieve
  settings:
    sieve_params.width: 20
    sieve_params.restart: 0.262
    sieve_params.ridge: 13.2
    sieve_params.temperature: 0.798
    sieve_params.unlabelled_weight: 1.45
- where:
    training.method: smoothed_lr
  settings:
    smoothed_lr_params.width: 22
    smoothed_lr_params.restart: 0.102
    smoothed_lr_params.penalty: 11.3
- where:
    training.method: label_propagation
  settings:
    label_propagation_params.alpha: 0.9
    label_propagation_params.steps: 50
- where:
    training.method: correct_and_smooth
  settings:
    training.lr: 0.0115
    training.weight_decay: 0.00409
    training.epochs: 200
    training.patience: 50
    correct_and_smooth_params.correct_alpha: 0.699
    correct_and_smooth_params.smooth_alpha: 0.896
    model.hidden_channels: 16
    model.n_layers: 4
    model.dropout: 0.206
    model.normalization: layer
- where:
    training.method: apl
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    apl_params.alpha: 1.0
    apl_params.beta: 1.0
    apl_params.variant: null
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: backward
  settings:
    training.lr: 0.00736
    training.weight_decay: 0.000349
    training.epochs: 400
    training.patience: 100
    backward_params.anchor_quantile: 0.917
    backward_params.identity_mix: 0.64
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.144
    model.normalization: none
- where:
    training.method: cgnn
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    cgnn_params.alpha: 1.0
    cgnn_params.temperature: 0.5
    cgnn_params.drop_rate: 0.5
    cgnn_params.warmup_epochs: 20
    cgnn_params.similarity: 0.8
    cgnn_params.agreement: 0.8
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: clnode
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    clnode_params.alpha: 1.0
    clnode_params.start_share: 0.5
    clnode_params.curriculum_epochs: 50
    clnode_params.pacing: geometric
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: community_defense
  settings:
    model.normalization: none
    training.patience: 200
- where:
    training.method: coteaching
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    coteaching_params.forget_rate: 0.2
    coteaching_params.ramp_epochs: 10
    coteaching_params.variant: null
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: cp
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    cp_params.communities: 8
    cp_params.community_weight: 0.2
    cp_params.community_nodes: labelled
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: cr_gnn
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    cr_gnn_params.tau: 0.5
    cr_gnn_params.alpha: 0.2
    cr_gnn_params.beta: 0.2
    cr_gnn_params.pr: 0.3
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: dgnn
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    dgnn_params.pretrain_epochs: 300
    dgnn_params.anchor: most_confident
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: dnd_net
  settings:
    training.patience: 200
- where:
    training.method: erase
  settings:
    training.lr: 0.00131
    training.weight_decay: 3.32e-06
    training.epochs: 200
    training.patience: 50
    erase_params.n_embedding: 512
    erase_params.gam2: 3.71
    erase_params.eps: 0.0482
    erase_params.alpha: 0.474
    erase_params.beta: 0.317
    erase_params.T: 4
    erase_params.variant: authors
    model.hidden_channels: 32
    model.n_layers: 2
    model.dropout: 0.732
    model.normalization: none
- where:
    training.method: forward
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    forward_params.anchor_quantile: 0.97
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: gce
  settings:
    training.lr: 0.0103
    training.weight_decay: 1.98e-06
    training.epochs: 200
    training.patience: 20
    gce_params.q: 0.133
    model.hidden_channels: 128
    model.n_layers: 2
    model.dropout: 0.65
    model.normalization: none
- where:
    training.method: gcod
  settings:
    training.lr: 0.00338
    training.weight_decay: 1.11e-05
    training.epochs: 400
    training.patience: 100
    gcod_params.uncertainty_lr: 0.185
    gcod_params.momentum: 0.482
    gcod_params.temperature: 0.829
    gcod_params.similarity_mode: correction
    gcod_params.variant: null
    model.hidden_channels: 64
    model.n_layers: 4
    model.dropout: 0.687
    model.normalization: none
- where:
    training.method: gnn_cleaner
  settings:
    training.lr: 0.00736
    training.weight_decay: 0.000349
    training.epochs: 400
    training.patience: 100
    gnn_cleaner_params.label_propagation_iterations: 12
    gnn_cleaner_params.clean_set_ratio: 0.584
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.144
    model.normalization: none
- where:
    training.method: gnnguard
  settings:
    model.normalization: none
    training.patience: 200
    gnnguard_params.variant: authors
- where:
    training.method: graphcleaner
  settings:
    model.normalization: none
    training.patience: 200
- where:
    training.method: icgnn
  settings:
    training.lr: 0.00736
    training.weight_decay: 0.000349
    training.epochs: 400
    training.patience: 100
    icgnn_params.alpha: 0.587
    icgnn_params.temperature: 0.265
    icgnn_params.pseudo_weight: 0.173
    icgnn_params.K: 12
    model.hidden_channels: 16
    model.n_layers: 4
    model.dropout: 0.477
    model.normalization: layer
- where:
    training.method: jocor
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    jocor_params.forget_rate: 0.2
    jocor_params.ramp_epochs: 10
    jocor_params.variant: null
    jocor_params.co_lambda: 0.1
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: lcat
  settings:
    training.lr: 0.0103
    training.weight_decay: 6.23e-06
    training.epochs: 400
    training.patience: 20
    lcat_params.heads: 4
    model.hidden_channels: 32
    model.n_layers: 2
    model.dropout: 0.732
- where:
    training.method: nrgnn
  settings:
    nrgnn_params.variant: authors
- where:
    training.method: pi_gnn
  settings:
    training.lr: 0.022
    training.weight_decay: 8.68e-05
    training.epochs: 400
    training.patience: 100
    pi_gnn_params.start_epoch: 4
    pi_gnn_params.miself: false
    pi_gnn_params.variant: authors
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.155
    model.normalization: layer
- where:
    training.method: positive_eigenvalues
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    positive_eigenvalues_params.variant: null
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: r2lp
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    r2lp_params.rounds: 5
    r2lp_params.select: 0.5
    r2lp_params.alpha1: 0.4
    r2lp_params.alpha3: 0.5
    r2lp_params.beta: 1000.0
    r2lp_params.gamma: 0.8
    r2lp_params.delta: 0.9
    r2lp_params.orders: 6
    model.hidden_channels: 64
    model.dropout: 0.5
- where:
    training.method: rncgln
  settings:
    training.lr: 0.00736
    training.weight_decay: 0.000349
    training.epochs: 400
    training.patience: 100
    rncgln_params.contrast_weight: 1.49
    rncgln_params.tau: 2.19
    rncgln_params.order: 1
    rncgln_params.confidence: 0.708
    rncgln_params.head_width: 4
    rncgln_params.feed_forward: 256
    rncgln_params.dropout: 0.417
- where:
    training.method: rtgnn
  settings:
    training.patience: 200
    rtgnn_params.variant: authors
    training.lr: 0.001
- where:
    training.method: s_model
  settings:
    model.normalization: none
    training.patience: 200
- where:
    training.method: sce
  settings:
    model.normalization: none
    training.patience: 200
- where:
    training.method: tss
  settings:
    training.lr: 0.0113
    training.weight_decay: 9.5e-05
    training.epochs: 200
    training.patience: 100
    tss_params.start: 0.764
    tss_params.duration: 0.339
    tss_params.pretrain_epochs: 49
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.541
    model.normalization: layer
- where:
    training.method: unionnet
  settings:
    model.normalization: none
    training.patience: 200
