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
    - graphcleaner
    - sce
    - jocor
    - coteaching
    - unionnet
    - gce
    - apl
    - community_defense
    - s_model
    - forward
    - pi_gnn
    - dgnn
  epochs: 200
  patience: 50
  per_method:
    standard:
      lr: 0.0402
      weight_decay: 3.46e-05
      epochs: 200
      patience: 50
    correct_and_smooth:
      lr: 0.0115
      weight_decay: 0.00409
      epochs: 200
      patience: 50
    sce:
      lr: 0.00513
      weight_decay: 0.000287
      epochs: 400
      patience: 100
    jocor:
      lr: 0.022
      weight_decay: 8.68e-05
      epochs: 400
      patience: 100
    coteaching:
      lr: 0.00852
      weight_decay: 5.6e-05
      epochs: 400
      patience: 50
    unionnet:
      lr: 0.0113
      weight_decay: 9.5e-05
      epochs: 200
      patience: 100
    gce:
      lr: 0.00274
      weight_decay: 1.43e-06
      epochs: 400
      patience: 100
    apl:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    community_defense:
      lr: 0.00189
      weight_decay: 4.4e-06
      epochs: 200
      patience: 100
    s_model:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    forward:
      lr: 0.00406
      weight_decay: 1.43e-05
      epochs: 200
      patience: 20
    pi_gnn:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    dgnn:
      lr: 0.00482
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
  start_epoch: 11
  miself: false
  variant: authors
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
  name: facebook-pages
  edges: ../../../data/facebook-pages/facebook_edges.csv
  nodes: ../../../data/facebook-pages/facebook_target.csv
  features: ../../../data/facebook-pages/facebook.json
  label: page_type
  ignore:
  - facebook_id
  - page_name
  split:
  - 0.6
  - 0.2
  - 0.2
  test_seed: 30000
noise:
  type: given
  labels: ../../../data/facebook-pages/zero_shot_labels.csv
smoothed_lr_params:
  width: 116
  restart: 0.197
  penalty: 0.05
label_propagation_params:
  alpha: 0.852
  steps: 18
correct_and_smooth_params:
  correct_alpha: 0.699
  smooth_alpha: 0.896
sieve_params:
  width: 39
  restart: 0.0879
  ridge: 5.34
  temperature: 0.326
  unlabelled_weight: 8.49
sce_params:
  alpha: 0.0989
  beta: 0.267
  variant: null
jocor_params:
  forget_rate: 0.186
  ramp_epochs: 4
  variant: null
  co_lambda: 0.656
coteaching_params:
  forget_rate: 0.0652
  ramp_epochs: 41
  variant: authors
unionnet_params:
  k: 30
  alpha: 0.266
  beta: 0.407
gce_params:
  q: 0.14
apl_params:
  alpha: 1.49
  beta: 2.65
  variant: authors
community_defense_params:
  lambda_comm: 1.42
  objective: classify
s_model_params:
  smoothing: 0.383
forward_params:
  anchor_quantile: 0.935
dgnn_params:
  pretrain_epochs: 250
  anchor: most_confident
tuned:
- where:
    training.method: standard
  settings:
    training.lr: 0.0402
    training.weight_decay: 3.46e-05
    training.epochs: 200
    training.patience: 50
    model.hidden_channels: 64
    model.n_layers: 3
    model.dropout: 0.691
    model.normalization: none
- where:
    training.method: smoothed_lr
  settings:
    smoothed_lr_params.width: 116
    smoothed_lr_params.restart: 0.197
    smoothed_lr_params.penalty: 0.05
- where:
    training.method: label_propagation
  settings:
    label_propagation_params.alpha: 0.852
    label_propagation_params.steps: 18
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
    training.method: sieve
  settings:
    sieve_params.width: 39
    sieve_params.restart: 0.0879
    sieve_params.ridge: 5.34
    sieve_params.temperature: 0.326
    sieve_params.unlabelled_weight: 8.49
- where:
    training.method: erase
  settings:
    erase_params.variant: authors
    erase_params.n_embedding: 512
    erase_params.T: 5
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
    training.lr: 0.00513
    training.weight_decay: 0.000287
    training.epochs: 400
    training.patience: 100
    sce_params.alpha: 0.0989
    sce_params.beta: 0.267
    sce_params.variant: null
    model.hidden_channels: 128
    model.n_layers: 3
    model.dropout: 0.396
    model.normalization: none
- where:
    training.method: jocor
  settings:
    training.lr: 0.022
    training.weight_decay: 8.68e-05
    training.epochs: 400
    training.patience: 100
    jocor_params.forget_rate: 0.186
    jocor_params.ramp_epochs: 4
    jocor_params.variant: null
    jocor_params.co_lambda: 0.656
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.155
    model.normalization: layer
- where:
    training.method: coteaching
  settings:
    training.lr: 0.00852
    training.weight_decay: 5.6e-05
    training.epochs: 400
    training.patience: 50
    coteaching_params.forget_rate: 0.0652
    coteaching_params.ramp_epochs: 41
    coteaching_params.variant: authors
    model.hidden_channels: 16
    model.n_layers: 3
    model.dropout: 0.722
    model.normalization: none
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
- where:
    training.method: apl
  settings:
    training.lr: 0.00736
    training.weight_decay: 0.000349
    training.epochs: 400
    training.patience: 100
    apl_params.alpha: 1.49
    apl_params.beta: 2.65
    apl_params.variant: authors
    model.hidden_channels: 16
    model.n_layers: 4
    model.dropout: 0.477
    model.normalization: layer
- where:
    training.method: community_defense
  settings:
    training.lr: 0.00189
    training.weight_decay: 4.4e-06
    training.epochs: 200
    training.patience: 100
    community_defense_params.lambda_comm: 1.42
    community_defense_params.objective: classify
    model.hidden_channels: 16
    model.n_layers: 4
    model.dropout: 0.779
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
    training.method: forward
  settings:
    training.lr: 0.00406
    training.weight_decay: 1.43e-05
    training.epochs: 200
    training.patience: 20
    forward_params.anchor_quantile: 0.935
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.155
    model.normalization: layer
- where:
    training.method: pi_gnn
  settings:
    training.lr: 0.00736
    training.weight_decay: 0.000349
    training.epochs: 400
    training.patience: 100
    pi_gnn_params.start_epoch: 11
    pi_gnn_params.miself: false
    pi_gnn_params.variant: authors
    model.hidden_channels: 128
    model.n_layers: 3
    model.dropout: 0.0592
    model.normalization: none
- where:
    training.method: dgnn
  settings:
    training.lr: 0.00482
    training.weight_decay: 1.45e-05
    training.epochs: 400
    training.patience: 100
    dgnn_params.pretrain_epochs: 250
    dgnn_params.anchor: most_confident
    model.hidden_channels: 32
    model.n_layers: 4
    model.dropout: 0.752
    model.normalization: none
