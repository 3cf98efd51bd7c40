title: 'Tuned methods under label noise: citeseer-80-20'
question: Does the ranking hold when four fifths of the public split's labels are for training?
seen:
- A search of 8 trials for each method, on noisy validation labels and other run ids.
- sieve was developed on this graph, with its true labels in view, and so was the view of smoothed_lr.
- The tuned board on the public split, and untuned test scores of sieve and standard on this one.
- No run with this plan's seeds.
experiment: tuned.yaml
arms:
- name: citeseer-80-20
  runs: 1-10
  overrides:
    noise.type:
      sweep:
      - clean
      - uniform
      - pair
