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
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    backward:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    clnode:
      lr: 0.00261
      weight_decay: 1.66e-05
      epochs: 400
      patience: 100
    community_defense:
      patience: 200
    cr_gnn:
      lr: 0.00513
      weight_decay: 0.000287
      epochs: 400
      patience: 100
    erase:
      lr: 0.00131
      weight_decay: 3.32e-06
      epochs: 200
      patience: 50
    forward:
      patience: 200
    gnnguard:
      patience: 200
    lcat:
      lr: 0.0103
      weight_decay: 1.98e-06
      epochs: 200
      patience: 20
    nrgnn:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    pi_gnn:
      patience: 200
    positive_eigenvalues:
      lr: 0.00317
      weight_decay: 1.45e-05
      epochs: 400
      patience: 100
    rncgln:
      lr: 0.00736
      weight_decay: 0.000349
      epochs: 400
      patience: 100
    s_model:
      lr: 0.0103
      weight_decay: 1.98e-06
      epochs: 200
      patience: 20
    tss:
      epochs: 500
      patience: 500
    unionnet:
      patience: 200
cr_gnn_params:
  tau: 0.487
  p: 0.8
  beta: 0.219
  alpha: 0.113
  pr: 0.286
erase_params:
  n_embedding: 512
  T: 4
  gam2: 3.71
  eps: 0.0482
  alpha: 0.474
  beta: 0.317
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
  n_p: 11
  p_u: 0.849
  alpha: 0.00765
  n_n: 50
  beta: 0.285
  variant: glnbench
pi_gnn_params:
  start_epoch: 50
  variant: authors
rtgnn_params:
  edge_hidden: 64
  alpha: 1.0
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
  name: citeseer
  val_share: 0.2
noise:
  type:
    sweep:
    - uniform
    - pair
  rate: 0.3
  seed: 30000
sieve_params:
  width: 39
  restart: 0.0879
  ridge: 5.34
  temperature: 0.326
  unlabelled_weight: 8.49
smoothed_lr_params:
  width: 71
  restart: 0.193
  penalty: 4.08
label_propagation_params:
  alpha: 0.852
  steps: 18
backward_params:
  anchor_quantile: 0.917
  identity_mix: 0.64
clnode_params:
  alpha: 0.211
  start_share: 0.656
  curriculum_epochs: 176
  pacing: root
gnnguard_params:
  variant: authors
lcat_params:
  heads: 2
positive_eigenvalues_params:
  variant: null
rncgln_params:
  contrast_weight: 1.49
  tau: 2.19
  order: 1
  confidence: 0.708
  head_width: 4
  feed_forward: 256
  dropout: 0.417
s_model_params:
  smoothing: 0.0126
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
    training.method: sieve
  settings:
    sieve_params.width: 39
    sieve_params.restart: 0.0879
    sieve_params.ridge: 5.34
    sieve_params.temperature: 0.326
    sieve_params.unlabelled_weight: 8.49
- where:
    training.method: smoothed_lr
  settings:
    smoothed_lr_params.width: 71
    smoothed_lr_params.restart: 0.193
    smoothed_lr_params.penalty: 4.08
- where:
    training.method: label_propagation
  settings:
    label_propagation_params.alpha: 0.852
    label_propagation_params.steps: 18
- where:
    training.method: correct_and_smooth
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    correct_and_smooth_params.correct_alpha: 0.8
    correct_and_smooth_params.smooth_alpha: 0.8
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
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
    training.lr: 0.00513
    training.weight_decay: 0.000287
    training.epochs: 400
    training.patience: 100
    cr_gnn_params.tau: 0.487
    cr_gnn_params.alpha: 0.113
    cr_gnn_params.beta: 0.219
    cr_gnn_params.pr: 0.286
    model.hidden_channels: 128
    model.n_layers: 3
    model.dropout: 0.396
    model.normalization: none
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
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    dnd_net_params.steps: 10
    dnd_net_params.perturbed_weight: 0.5
    dnd_net_params.align_weight: 0.8
    dnd_net_params.temperature: 0.9
    model.hidden_channels: 64
    model.dropout: 0.5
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
    model.normalization: none
    training.patience: 200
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
    training.method: gcod
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    gcod_params.uncertainty_lr: 0.1
    gcod_params.momentum: 0.0
    gcod_params.temperature: 1.0
    gcod_params.similarity_mode: correction
    gcod_params.variant: null
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: gnn_cleaner
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    gnn_cleaner_params.label_propagation_iterations: 50
    gnn_cleaner_params.clean_set_ratio: 0.1
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
    model.normalization: layer
- where:
    training.method: gnnguard
  settings:
    model.normalization: none
    training.patience: 200
    gnnguard_params.variant: authors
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
    training.method: icgnn
  settings:
    training.lr: 0.01
    training.weight_decay: 0.0005
    training.epochs: 200
    training.patience: 50
    icgnn_params.alpha: 0.8
    icgnn_params.temperature: 0.2
    icgnn_params.pseudo_weight: 1.0
    icgnn_params.K: 50
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.5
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
    training.weight_decay: 1.98e-06
    training.epochs: 200
    training.patience: 20
    lcat_params.heads: 2
    model.hidden_channels: 32
    model.n_layers: 4
    model.dropout: 0.308
- where:
    training.method: nrgnn
  settings:
    training.lr: 0.00736
    training.weight_decay: 0.000349
    training.epochs: 400
    training.patience: 100
    nrgnn_params.n_p: 11
    nrgnn_params.p_u: 0.849
    nrgnn_params.alpha: 0.00765
    nrgnn_params.beta: 0.285
    nrgnn_params.variant: glnbench
    model.hidden_channels: 64
    model.n_layers: 2
    model.dropout: 0.599
    model.normalization: none
- where:
    training.method: pi_gnn
  settings:
    model.normalization: none
    training.patience: 200
    pi_gnn_params.variant: authors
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
    rtgnn_params.variant: authors
    rtgnn_params.alpha: 1.0
    rtgnn_params.th: 0.95
    rtgnn_params.K: 100
- where:
    training.method: s_model
  settings:
    training.lr: 0.0103
    training.weight_decay: 1.98e-06
    training.epochs: 200
    training.patience: 20
    s_model_params.smoothing: 0.0126
    model.hidden_channels: 128
    model.n_layers: 2
    model.dropout: 0.65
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
    training.method: tss
  settings:
    model.normalization: none
    training.epochs: 500
    training.patience: 500
- where:
    training.method: unionnet
  settings:
    model.normalization: none
    training.patience: 200
