title: 'Multi-q Table 1: the best single q against BGS entropy'
descriptor:
- label: best q
  multiq:
    q: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2]
  choose: best
- label: BGS
  bgs: {}
classifier: naive-bayes
validation: {folds: 10, seed: 0, split: windows, tuning: test-folds}
published_for:
  descriptor:
  - tsallis:
      q: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9,
        2]
    choose: best
  - BGS
  classifier: Bayes
experiments:
- dataset: {name: brodatz, classes: 40, crop: 512}
  sampling: {window: 200, count: 10, placement: random, seed: 0}
  spread: {seeds: 20, class_sets: 40}
  published:
  - {accuracy: 32.75, std: 6.17, chosen: q=0.2}
  - 25.00 ± 5.78
  published_for:
    dataset: {name: Brodatz, classes: 40}
    sampling: {window: 200, count: 10, placement: random}
- dataset: {name: vistex}
  published:
  - {accuracy: '21.30', std: 3.27, chosen: q=0.1}
  - 16.90 ± 3.26
  published_for:
    dataset: VisTex
    sampling: {}
- dataset: {name: curet}
  published:
  - {accuracy: 10.14, std: 0.84, chosen: q=0.2}
  - 8.64 ± 0.77
  published_for:
    dataset: CUReT
    sampling: {}
- dataset: {name: outex13}
  published:
  - {accuracy: 14.19, std: 2.37, chosen: q=0.2}
  - 13.38 ± 2.03
  published_for:
    dataset: Outex13
    sampling: {}
figures:
- {kind: sweep, name: fig2-single-q, title: 'Figure 2: accuracy of one q at a time', headline: true}
