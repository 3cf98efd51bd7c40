title: 'Tuned methods under label noise: amazon-computers'
question: With labels on four fifths of the nodes, which methods beat plain cross-entropy?
seen:
- A search of 8 trials for each method, on noisy validation labels and other run ids.
- The first trial of every method. The best 12 joined standard, smoothed_lr, label_propagation, correct_and_smooth, sieve,
  erase.
- Nothing of sieve was chosen on this graph.
- No run with this plan's seeds.
experiment: tuned.yaml
arms:
- name: amazon-computers
  runs: 1-8
  overrides:
    noise.type:
      sweep:
      - clean
      - uniform
      - pair
