title: 'Multi-q Table 2: accuracy against the number of q values'
notes: ['The paper names neither its 40 classes nor its windows, and used other scans.']
dataset: {name: brodatz, classes: 40, crop: 512}
sampling: {window: 200, count: 10, placement: random, seed: 0}
descriptor:
  multiq:
    q: [0.2, '0.5:0.5:2', '0.2:0.2:2', '0.1:0.1:2', '0.05:0.05:2', '0.01:0.01:2', '0.005:0.005:2', '0.001:0.001:2']
classifier: naive-bayes
validation: {folds: 10, seed: 0, split: windows}
spread:
  seeds: 20
  class_sets: 40
  placements: [random, lattice, row, diagonal]
  crops: [512]
  resizes: [512]
published:
- 32.75 ± 6.17
- {accuracy: 52.75, std: 6.27, features: 5}
- 67.00 ± 6.43
- 73.75 ± 6.21
- 75.75 ± 6.54
- 77.25 ± 6.49
- 77.50 ± 6.01
- 78.50 ± 6.16
published_for:
  dataset: {name: Brodatz, classes: 40}
  sampling: {window: 200, count: 10, placement: random}
  descriptor:
    tsallis:
      q: [0.2, '0.5:0.5:2', '0.2:0.2:2', '0.1:0.1:2', '0.05:0.05:2', '0.01:0.01:2', '0.005:0.005:2', '0.001:0.001:2']
  classifier: Bayes
figures:
- {kind: feature-count, name: accuracy-by-q-count, title: 'Table 2: accuracy against the number of q values',
  headline: true}
- {kind: conventions, name: conventions, title: Table 2 under twelve ways to cut the windows, headline: true}
- {kind: curves, name: fig3-curves, title: 'Figure 3: the entropy curves of three textures', descriptor: multiq,
  classes: 3}
- {kind: curves, name: fig4-differences, title: 'Figure 4: ten textures'' curves, minus the mean curve',
  descriptor: multiq, classes: 10, subtract_mean: true, headline: true}
- {kind: pca, name: fig5-pca, title: 'Figure 5: principal components of the 20 entropies', descriptor: multiq}
