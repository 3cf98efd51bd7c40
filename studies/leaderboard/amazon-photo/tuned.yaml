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
    - smoothed_lr
    - label_propagation
    - correct_and_smooth
    - sieve
    - erase
    - s_model
    - graphcleaner
    - sce
    - gce
    - apl
    - unionnet
    - forward
    - community_defense
    - tss
    - clnode
    - positive_eigenvalues
    - rtgnn
  epochs: 200
  patience: 50
  per_method:
    standard:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    correct_and_smooth:
      patience: 200
    unionnet:
      lr: 0.0113
      weight_decay: 9.5e-05
      epochs: 200
      patience: 100
    community_defense:
      lr: 0.0113
      weight_decay: 9.5e-05
      epochs: 200
      patience: 100
    positive_eigenvalues:
      lr: 0.00317
      weight_decay: 1.45e-05
      epochs: 400
      patience: 100
cr_gnn_params:
  tau: 0.5
  p: 0.8
  beta: 0.2
erase_params:
  n_embedding: 512
  T: 5
  variant: authors
gcod_params:
  uncertainty_lr: 0.1
gnn_cleaner_params:
  label_propagation_iterations: 50
graphcleaner_params:
  k: 3
  max_iter_classifier: 500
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
  name: amazon-photo
  split:
  - 0.6
  - 0.2
  - 0.2
  test_seed: 30000
noise:
  type:
    sweep:
    - uniform
    - pair
  rate: 0.3
  seed: 30000
smoothed_lr_params:
  width: 71
  restart: 0.193
  penalty: 4.08
label_propagation_params:
  alpha: 0.849
  steps: 3
sieve_params:
  width: 20
  restart: 0.262
  ridge: 13.2
  temperature: 0.798
  unlabelled_weight: 1.45
sce_params:
  variant: authors
apl_params:
  variant: authors
unionnet_params:
  k: 30
  alpha: 0.266
  beta: 0.407
community_defense_params:
  lambda_comm: 13.7
  objective: pairwise
positive_eigenvalues_params:
  variant: null
tuned:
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
    smoothed_lr_params.width: 71
    smoothed_lr_params.restart: 0.193
    smoothed_lr_params.penalty: 4.08
- where:
    training.method: label_propagation
  settings:
    label_propagation_params.alpha: 0.849
    label_propagation_params.steps: 3
- where:
    training.method: correct_and_smooth
  settings:
    model.normalization: none
    training.patience: 200
- where:
    training.method: sieve
  settings:
    sieve_params.width: 20
    sieve_params.restart: 0.262
    sieve_params.ridge: 13.2
    sieve_params.temperature: 0.798
    sieve_params.unlabelled_weight: 1.45
- where:
    training.method: erase
  settings:
    erase_params.variant: authors
    erase_params.n_embedding: 512
    erase_params.T: 5
- where:
    training.method: s_model
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    s_model_params.smoothing: 0.1
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: graphcleaner
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    graphcleaner_params.k: 3
    graphcleaner_params.sample_rate: 0.5
    graphcleaner_params.max_iter_classifier: 500
    graphcleaner_params.variant: null
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: sce
  settings:
    sce_params.variant: authors
- where:
    training.method: gce
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    gce_params.q: 0.7
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: apl
  settings:
    apl_params.variant: authors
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
    training.method: community_defense
  settings:
    training.lr: 0.0113
    training.weight_decay: 9.5e-05
    training.epochs: 200
    training.patience: 100
    community_defense_params.lambda_comm: 13.7
    community_defense_params.objective: pairwise
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.541
    model.normalization: layer
- where:
    training.method: tss
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    tss_params.start: 0.25
    tss_params.duration: 0.8
    tss_params.pretrain_epochs: 400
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
    training.method: positive_eigenvalues
  settings:
    training.lr: 0.00317
    training.weight_decay: 1.45e-05
    training.epochs: 400
    training.patience: 100
    positive_eigenvalues_params.variant: null
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.591
    model.normalization: layer
- where:
    training.method: rtgnn
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    rtgnn_params.co_lambda: 0.1
    rtgnn_params.alpha: 1.0
    rtgnn_params.th: 0.95
    rtgnn_params.K: 100
    rtgnn_params.decay_w: 0.1
    rtgnn_params.variant: null
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
