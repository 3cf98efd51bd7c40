title: 'Tuned methods under label noise: citeseer'
question: With 20 training labels a class, which methods beat plain cross-entropy, and which can be told apart?
seen:
- A search of 16 trials for each method, on noisy validation labels and other run ids.
- sieve was developed on this graph, with its true labels in view, and so was the view of smoothed_lr.
- Untuned test scores of the methods on the public split, with other seeds.
- No run with this plan's seeds.
experiment: tuned.yaml
arms:
- name: citeseer
  runs: 1-30
  overrides:
    noise.type:
      sweep:
      - clean
      - uniform
      - pair
