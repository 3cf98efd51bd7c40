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
    - sce
    - graphcleaner
    - s_model
    - unionnet
    - tss
    - clnode
    - gnn_cleaner
    - cp
    - gnnguard
    - positive_eigenvalues
    - community_defense
    - gce
  epochs: 200
  patience: 50
  per_method:
    standard:
      lr: 0.00375
      weight_decay: 2.95e-06
      epochs: 400
      patience: 20
    correct_and_smooth:
      patience: 200
    erase:
      lr: 0.0488
      weight_decay: 3.27e-05
      epochs: 400
      patience: 50
    s_model:
      lr: 0.00274
      weight_decay: 1.43e-06
      epochs: 400
      patience: 100
    unionnet:
      lr: 0.0113
      weight_decay: 9.5e-05
      epochs: 200
      patience: 100
    tss:
      lr: 0.0101
      weight_decay: 1.51e-06
      epochs: 200
      patience: 100
    clnode:
      lr: 0.00261
      weight_decay: 1.66e-05
      epochs: 400
      patience: 100
    gnn_cleaner:
      lr: 0.00317
      weight_decay: 1.45e-05
      epochs: 400
      patience: 100
    cp:
      lr: 0.00111
      weight_decay: 3.44e-05
      epochs: 400
      patience: 50
    positive_eigenvalues:
      lr: 0.00317
      weight_decay: 1.45e-05
      epochs: 400
      patience: 100
    community_defense:
      lr: 0.0101
      weight_decay: 1.51e-06
      epochs: 200
      patience: 100
    gce:
      lr: 0.00274
      weight_decay: 1.43e-06
      epochs: 400
      patience: 100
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
  label_propagation_iterations: 5
  clean_set_ratio: 0.138
graphcleaner_params:
  k: 3
  max_iter_classifier: 500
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
  name: amazon-computers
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
label_propagation_params:
  alpha: 0.7
  steps: 3
sieve_params:
  width: 46
  restart: 0.216
  ridge: 3.39
  temperature: 0.485
  unlabelled_weight: 1.56
s_model_params:
  smoothing: 0.0132
unionnet_params:
  k: 30
  alpha: 0.266
  beta: 0.407
tss_params:
  start: 0.488
  duration: 0.855
  pretrain_epochs: 261
clnode_params:
  alpha: 0.211
  start_share: 0.656
  curriculum_epochs: 176
  pacing: root
cp_params:
  communities: 7
  community_weight: 0.148
  community_nodes: labelled
gnnguard_params:
  variant: authors
positive_eigenvalues_params:
  variant: null
community_defense_params:
  lambda_comm: 2.8
  objective: pairwise
gce_params:
  q: 0.14
tuned:
- where:
    training.method: standard
  settings:
    training.lr: 0.00375
    training.weight_decay: 2.95e-06
    training.epochs: 400
    training.patience: 20
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.541
    model.normalization: layer
- where:
    training.method: smoothed_lr
  settings:
    smoothed_lr_params.width: 64
    smoothed_lr_params.restart: 0.15
    smoothed_lr_params.penalty: 1.0
- where:
    training.method: label_propagation
  settings:
    label_propagation_params.alpha: 0.7
    label_propagation_params.steps: 3
- where:
    training.method: correct_and_smooth
  settings:
    model.normalization: none
    training.patience: 200
- where:
    training.method: sieve
  settings:
    sieve_params.width: 46
    sieve_params.restart: 0.216
    sieve_params.ridge: 3.39
    sieve_params.temperature: 0.485
    sieve_params.unlabelled_weight: 1.56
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
    training.method: sce
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    sce_params.alpha: 0.1
    sce_params.beta: 1.0
    sce_params.variant: null
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: graphcleaner
  settings:
    graphcleaner_params.variant: authors
    graphcleaner_params.k: 3
    graphcleaner_params.max_iter_classifier: 500
- where:
    training.method: s_model
  settings:
    training.lr: 0.00274
    training.weight_decay: 1.43e-06
    training.epochs: 400
    training.patience: 100
    s_model_params.smoothing: 0.0132
    model.hidden_channels: 64
    model.n_layers: 4
    model.dropout: 0.388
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
    training.method: tss
  settings:
    training.lr: 0.0101
    training.weight_decay: 1.51e-06
    training.epochs: 200
    training.patience: 100
    tss_params.start: 0.488
    tss_params.duration: 0.855
    tss_params.pretrain_epochs: 261
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.232
    model.normalization: layer
- where:
    training.method: clnode
  settings:
    training.lr: 0.00261
    training.weight_decay: 1.66e-05
    training.epochs: 400
    training.patience: 100
    clnode_params.alpha: 0.211
    clnode_params.start_share: 0.656
    clnode_params.curriculum_epochs: 176
    clnode_params.pacing: root
    model.hidden_channels: 32
    model.n_layers: 2
    model.dropout: 0.307
    model.normalization: layer
- where:
    training.method: gnn_cleaner
  settings:
    training.lr: 0.00317
    training.weight_decay: 1.45e-05
    training.epochs: 400
    training.patience: 100
    gnn_cleaner_params.label_propagation_iterations: 5
    gnn_cleaner_params.clean_set_ratio: 0.138
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.591
    model.normalization: layer
- where:
    training.method: cp
  settings:
    training.lr: 0.00111
    training.weight_decay: 3.44e-05
    training.epochs: 400
    training.patience: 50
    cp_params.communities: 7
    cp_params.community_weight: 0.148
    cp_params.community_nodes: labelled
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.473
    model.normalization: layer
- where:
    training.method: gnnguard
  settings:
    gnnguard_params.variant: authors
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
    training.method: community_defense
  settings:
    training.lr: 0.0101
    training.weight_decay: 1.51e-06
    training.epochs: 200
    training.patience: 100
    community_defense_params.lambda_comm: 2.8
    community_defense_params.objective: pairwise
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.232
    model.normalization: layer
- where:
    training.method: gce
  settings:
    training.lr: 0.00274
    training.weight_decay: 1.43e-06
    training.epochs: 400
    training.patience: 100
    gce_params.q: 0.14
    model.hidden_channels: 64
    model.n_layers: 4
    model.dropout: 0.388
    model.normalization: layer
