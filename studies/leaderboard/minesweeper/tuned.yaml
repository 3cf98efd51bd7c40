# Written by `noisegraph tune`: the best of 8 trials in each search, on 1 noise draws of their own.
# The values under `tuned` fill the keys that the rest of this file leaves unset.
seed: 30000
device: cpu
model:
  name: gcn
  self_loop: false
  use_residual: true
  jk: cat
training:
  method:
    sweep:
    - standard
    - smoothed_lr
    - label_propagation
    - correct_and_smooth
    - sieve
    - erase
    - forward
    - graphcleaner
    - s_model
    - dgnn
    - gce
    - backward
    - clnode
    - community_defense
    - tss
    - sce
    - unionnet
    - cp
  epochs: 200
  patience: 50
  per_method:
    standard:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    correct_and_smooth:
      lr: 0.00396
      weight_decay: 1.5e-05
      epochs: 200
      patience: 20
    erase:
      lr: 0.0488
      weight_decay: 3.27e-05
      epochs: 400
      patience: 50
    forward:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    graphcleaner:
      lr: 0.022
      weight_decay: 8.68e-05
      epochs: 400
      patience: 100
    s_model:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    dgnn:
      lr: 0.0187
      weight_decay: 0.000155
      epochs: 200
      patience: 100
    gce:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    backward:
      lr: 0.0395
      weight_decay: 0.000138
      epochs: 400
      patience: 50
    clnode:
      lr: 0.0288
      weight_decay: 2.71e-05
      epochs: 400
      patience: 20
    community_defense:
      lr: 0.0187
      weight_decay: 0.000155
      epochs: 200
      patience: 100
    tss:
      lr: 0.0187
      weight_decay: 0.000155
      epochs: 200
      patience: 100
    sce:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    unionnet:
      lr: 0.0113
      weight_decay: 9.5e-05
      epochs: 200
      patience: 100
    cp:
      lr: 0.00252
      weight_decay: 0.00222
      epochs: 400
      patience: 50
cr_gnn_params:
  tau: 0.5
  p: 0.8
  beta: 0.2
erase_params:
  n_embedding: 32
  T: 1
  gam2: 2.08
  eps: 0.0336
  alpha: 0.722
  beta: 0.345
  variant: null
gcod_params:
  uncertainty_lr: 0.1
gnn_cleaner_params:
  label_propagation_iterations: 50
graphcleaner_params:
  k: 2
  max_iter_classifier: 67
  sample_rate: 0.347
  variant: authors
nrgnn_params:
  edge_hidden: 64
  n_p: 50
  p_u: 0.8
  alpha: 0.03
  n_n: 50
pi_gnn_params:
  start_epoch: 50
rtgnn_params:
  edge_hidden: 64
  alpha: 1
  th: 0.95
  K: 100
  n_neg: 100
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
  name: minesweeper
  normalize: false
noise:
  type:
    sweep:
    - uniform
  rate: 0.3
  seed: 30000
smoothed_lr_params:
  width: 46
  restart: 0.216
  penalty: 0.0934
label_propagation_params:
  alpha: 0.581
  steps: 5
correct_and_smooth_params:
  correct_alpha: 0.66
  smooth_alpha: 0.322
sieve_params:
  width: 116
  restart: 0.197
  ridge: 2.54
  temperature: 0.824
  unlabelled_weight: 3.53
forward_params:
  anchor_quantile: 0.917
s_model_params:
  smoothing: 0.383
dgnn_params:
  pretrain_epochs: 12
  anchor: least_confident
gce_params:
  q: 0.628
backward_params:
  anchor_quantile: 0.923
  identity_mix: 0.519
clnode_params:
  alpha: 0.235
  start_share: 0.587
  curriculum_epochs: 82
  pacing: root
community_defense_params:
  lambda_comm: 0.414
  objective: pairwise
tss_params:
  start: 0.156
  duration: 0.217
  pretrain_epochs: 335
sce_params:
  alpha: 0.427
  beta: 1.12
  variant: authors
unionnet_params:
  k: 30
  alpha: 0.266
  beta: 0.407
cp_params:
  communities: 6
  community_weight: 0.598
  community_nodes: all
tuned:
- untuned:
    model.n_layers: 4
- where:
    training.method: standard
  settings:
    training.lr: 0.00736
    training.weight_decay: 0.000349
    training.epochs: 400
    training.patience: 100
    model.hidden_channels: 32
    model.n_layers: 4
    model.dropout: 0.326
    model.normalization: layer
- where:
    training.method: smoothed_lr
  settings:
    smoothed_lr_params.width: 46
    smoothed_lr_params.restart: 0.216
    smoothed_lr_params.penalty: 0.0934
- where:
    training.method: label_propagation
  settings:
    label_propagation_params.alpha: 0.581
    label_propagation_params.steps: 5
- where:
    training.method: correct_and_smooth
  settings:
    training.lr: 0.00396
    training.weight_decay: 1.5e-05
    training.epochs: 200
    training.patience: 20
    correct_and_smooth_params.correct_alpha: 0.66
    correct_and_smooth_params.smooth_alpha: 0.322
    model.hidden_channels: 64
    model.n_layers: 3
    model.dropout: 0.124
    model.normalization: none
- where:
    training.method: sieve
  settings:
    sieve_params.width: 116
    sieve_params.restart: 0.197
    sieve_params.ridge: 2.54
    sieve_params.temperature: 0.824
    sieve_params.unlabelled_weight: 3.53
- where:
    training.method: erase
  settings:
    training.lr: 0.0488
    training.weight_decay: 3.27e-05
    training.epochs: 400
    training.patience: 50
    erase_params.n_embedding: 32
    erase_params.gam2: 2.08
    erase_params.eps: 0.0336
    erase_params.alpha: 0.722
    erase_params.beta: 0.345
    erase_params.T: 1
    erase_params.variant: null
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.438
    model.normalization: none
- where:
    training.method: forward
  settings:
    training.lr: 0.00736
    training.weight_decay: 0.000349
    training.epochs: 400
    training.patience: 100
    forward_params.anchor_quantile: 0.917
    model.hidden_channels: 128
    model.n_layers: 3
    model.dropout: 0.143
    model.normalization: layer
- where:
    training.method: graphcleaner
  settings:
    training.lr: 0.022
    training.weight_decay: 8.68e-05
    training.epochs: 400
    training.patience: 100
    graphcleaner_params.k: 2
    graphcleaner_params.sample_rate: 0.347
    graphcleaner_params.max_iter_classifier: 67
    graphcleaner_params.variant: authors
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.155
    model.normalization: layer
- where:
    training.method: s_model
  settings:
    training.lr: 0.00736
    training.weight_decay: 0.000349
    training.epochs: 400
    training.patience: 100
    s_model_params.smoothing: 0.383
    model.hidden_channels: 128
    model.n_layers: 3
    model.dropout: 0.143
    model.normalization: layer
- where:
    training.method: dgnn
  settings:
    training.lr: 0.0187
    training.weight_decay: 0.000155
    training.epochs: 200
    training.patience: 100
    dgnn_params.pretrain_epochs: 12
    dgnn_params.anchor: least_confident
    model.hidden_channels: 64
    model.n_layers: 3
    model.dropout: 0.159
    model.normalization: layer
- where:
    training.method: gce
  settings:
    training.lr: 0.00736
    training.weight_decay: 0.000349
    training.epochs: 400
    training.patience: 100
    gce_params.q: 0.628
    model.hidden_channels: 128
    model.n_layers: 3
    model.dropout: 0.143
    model.normalization: layer
- where:
    training.method: backward
  settings:
    training.lr: 0.0395
    training.weight_decay: 0.000138
    training.epochs: 400
    training.patience: 50
    backward_params.anchor_quantile: 0.923
    backward_params.identity_mix: 0.519
    model.hidden_channels: 128
    model.n_layers: 3
    model.dropout: 0.231
    model.normalization: none
- where:
    training.method: clnode
  settings:
    training.lr: 0.0288
    training.weight_decay: 2.71e-05
    training.epochs: 400
    training.patience: 20
    clnode_params.alpha: 0.235
    clnode_params.start_share: 0.587
    clnode_params.curriculum_epochs: 82
    clnode_params.pacing: root
    model.hidden_channels: 128
    model.n_layers: 2
    model.dropout: 0.244
    model.normalization: none
- where:
    training.method: community_defense
  settings:
    training.lr: 0.0187
    training.weight_decay: 0.000155
    training.epochs: 200
    training.patience: 100
    community_defense_params.lambda_comm: 0.414
    community_defense_params.objective: pairwise
    model.hidden_channels: 64
    model.n_layers: 3
    model.dropout: 0.159
    model.normalization: layer
- where:
    training.method: tss
  settings:
    training.lr: 0.0187
    training.weight_decay: 0.000155
    training.epochs: 200
    training.patience: 100
    tss_params.start: 0.156
    tss_params.duration: 0.217
    tss_params.pretrain_epochs: 335
    model.hidden_channels: 64
    model.n_layers: 3
    model.dropout: 0.159
    model.normalization: layer
- where:
    training.method: sce
  settings:
    training.lr: 0.00736
    training.weight_decay: 0.000349
    training.epochs: 400
    training.patience: 100
    sce_params.alpha: 0.427
    sce_params.beta: 1.12
    sce_params.variant: authors
    model.hidden_channels: 16
    model.n_layers: 4
    model.dropout: 0.477
    model.normalization: layer
- where:
    training.method: unionnet
  settings:
    training.lr: 0.0113
    training.weight_decay: 9.5e-05
    training.epochs: 200
    training.patience: 100
    unionnet_params.k: 30
    unionnet_params.alpha: 0.266
    unionnet_params.beta: 0.407
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.541
    model.normalization: layer
- where:
    training.method: cp
  settings:
    training.lr: 0.00252
    training.weight_decay: 0.00222
    training.epochs: 400
    training.patience: 50
    cp_params.communities: 6
    cp_params.community_weight: 0.598
    cp_params.community_nodes: all
    model.hidden_channels: 32
    model.n_layers: 3
    model.dropout: 0.248
    model.normalization: none
