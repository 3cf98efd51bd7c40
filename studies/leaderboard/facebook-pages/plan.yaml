title: 'Tuned methods under label noise: facebook-pages'
question: On a zero-shot classifier's labels for Facebook pages, which methods recover the true classes best?
seen:
- A search of 8 trials for each method, on noisy validation labels and other run ids.
- The first trial of every method. The best 12 joined standard, smoothed_lr, label_propagation, correct_and_smooth, sieve,
  erase.
- sieve was developed on this graph, with its true labels in view, and so was the view of smoothed_lr.
- Untuned test scores of sieve and standard on these labels, with other splits.
- No run with this plan's seeds.
experiment: tuned.yaml
arms:
- name: facebook-pages
  runs: 1-10
