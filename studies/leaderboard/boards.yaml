# Each board has a search, and then a sealed study of the tuned methods.
#   search         The changes to search.yaml.
#   shortlist      How many methods go on from their first trial. Without it, all do.
#   trials, draws  The budget of each method's search.
#   runs           The draws of the study.
# A board with synthetic noise is tuned on its noisy cells only. Its study adds clean labels.

cora: &few_labels
  question: With 20 training labels a class, which methods beat plain cross-entropy, and which can be told apart?
  seen:
    - &developed sieve was developed on this graph, with its true labels in view, and so was the view of smoothed_lr.
    - Untuned test scores of the methods on the public split, with other seeds.
  search:
    dataset: {name: cora}
    noise: &synthetic {type: {sweep: [uniform, pair]}, rate: 0.3, seed: 30000}
  trials: 16
  draws: 1
  runs: 30

citeseer:
  <<: *few_labels
  search: {dataset: {name: citeseer}, noise: *synthetic}

cora-gpt:
  question: On the labels that GPT-3.5 gave to Cora, which methods recover the true classes best?
  seen: [*developed, "Untuned test scores of sieve, standard and several others on these labels, with other splits."]
  search:
    dataset: {name: cora-gpt, split: [0.6, 0.2, 0.2]}
    noise: {type: given}
  trials: 16
  draws: 2
  runs: 30

cora-80-20: &pooled
  <<: *few_labels
  question: Does the ranking hold when four fifths of the public split's labels are for training?
  seen: [*developed, "The tuned board on the public split, and untuned test scores of sieve and standard on this one."]
  search: {dataset: {name: cora, val_share: 0.2}, noise: *synthetic}
  trials: 8
  runs: 10

citeseer-80-20:
  <<: *pooled
  search: {dataset: {name: citeseer, val_share: 0.2}, noise: *synthetic}

facebook-pages:
  question: On a zero-shot classifier's labels for Facebook pages, which methods recover the true classes best?
  seen: [*developed, "Untuned test scores of sieve and standard on these labels, with other splits."]
  search:
    dataset:
      name: facebook-pages
      edges: ../../data/facebook-pages/facebook_edges.csv
      nodes: ../../data/facebook-pages/facebook_target.csv
      features: ../../data/facebook-pages/facebook.json
      label: page_type
      ignore: [facebook_id, page_name]
      split: [0.6, 0.2, 0.2]
    noise: {type: given, labels: ../../data/facebook-pages/zero_shot_labels.csv}
  shortlist: 12
  trials: 8
  draws: 1
  runs: 10

amazon-computers: &many_labels
  question: With labels on four fifths of the nodes, which methods beat plain cross-entropy?
  seen: ["Nothing of sieve was chosen on this graph."]
  search:
    dataset: {name: amazon-computers, split: [0.6, 0.2, 0.2]}
    noise: *synthetic
  shortlist: 12
  trials: 8
  draws: 1
  runs: 8

amazon-photo:
  <<: *many_labels
  seen: [*developed, "Untuned test scores of 22 methods on this graph, with other seeds."]
  search:
    dataset: {name: amazon-photo, split: [0.6, 0.2, 0.2]}
    noise: *synthetic

# With two classes, pair noise is uniform noise.
minesweeper:
  <<: *many_labels
  question: On a heterophilous graph of two classes, which methods beat plain cross-entropy?
  seen: [*developed, "Untuned test scores of 22 methods on this graph, with other seeds."]
  search:
    dataset: {name: minesweeper, normalize: false}
    noise: {type: {sweep: [uniform]}, rate: 0.3, seed: 30000}
    model: {name: gcn, n_layers: 4, self_loop: false, use_residual: true, jk: cat}
