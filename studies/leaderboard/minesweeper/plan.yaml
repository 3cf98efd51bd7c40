title: 'Tuned methods under label noise: minesweeper'
question: On a heterophilous graph of two classes, which methods beat plain cross-entropy?
seen:
- A search of 8 trials for each method, on noisy validation labels and other run ids.
- The first trial of every method. The best 12 joined standard, smoothed_lr, label_propagation, correct_and_smooth, sieve,
  erase.
- sieve was developed on this graph, with its true labels in view, and so was the view of smoothed_lr.
- Untuned test scores of 22 methods on this graph, with other seeds.
- No run with this plan's seeds.
experiment: tuned.yaml
arms:
- name: minesweeper
  runs: 1-8
  overrides:
    noise.type:
      sweep:
      - clean
      - uniform
