title: 'FDA Table 1: VBFD and its spline coefficients on Brodatz'
notes: ['The paper does not define its ± values, which are too small to be a standard deviation over folds.']
dataset: {name: brodatz}
sampling: {window: 200, count: 10, placement: lattice}
descriptor:
- label: original
  vbfd: {radius: 10}
- label: α
  vbfd: {radius: 10}
  transform:
    fda:
      coefficients: alpha
      size: [60, 65, 70, 75, 80, 85, 90, 95, 100]
      order: [2, 3, 4, 5, 6]
  choose: best
- label: β
  vbfd: {radius: 10}
  transform:
    fda:
      coefficients: beta
      size: [10, 15, 20, 25, 30, 35, 40, 45, 50]
      order: [2, 3, 4, 5, 6]
  choose: best
classifier: [naive-bayes, knn, lda]
validation: {folds: 10, seed: 0, split: windows, tuning: test-folds}
spread:
  placements: [random, lattice, row, diagonal]
  crops: [512]
  resizes: [512]
published:
- {accuracy: 40.0, std: 0.2, features: 86}
- {accuracy: 56.8, std: 0.1, features: 80}
- {accuracy: 43.2, std: 0.1, features: 10}
- {accuracy: 54.8, std: 0.1, features: 86}
- {accuracy: 69.8, std: 0.2, features: 75}
- {accuracy: 56.8, std: 0.1, features: 20}
- {accuracy: 98.6, std: 0.1, features: 86}
- {accuracy: 99.0, std: 0.1, features: 70}
- {accuracy: 98.2, std: 0.0, features: 50}
published_for:
  dataset: Brodatz
  sampling: {window: 200, count: 10, placement: lattice}
  descriptor:
  - vbfd: {radius: 10}
  - vbfd: {radius: 10}
    transform:
      fda:
        coefficients: alpha
        size: [60, 65, 70, 75, 80, 85, 90, 95, 100]
        order: [2, 3, 4, 5, 6]
    choose: best
  - vbfd: {radius: 10}
    transform:
      fda:
        coefficients: beta
        size: [10, 15, 20, 25, 30, 35, 40, 45, 50]
        order: [2, 3, 4, 5, 6]
    choose: best
  classifier: [Bayes, KNN, LDA]
figures:
- {kind: conventions, name: conventions, title: Table 1 under twelve ways to cut the windows, headline: true}
- {kind: sweep, name: fig11-sweep, title: 'Figure 11: accuracy against basis size and order', headline: true}
- kind: curves
  name: fig1-2-5-curves
  title: 'Figures 1, 2 and 5: descriptor curves and their smoothed derivative'
  descriptor: [vbfd, fourier, multiscale-dimension]
  classifier: naive-bayes
  classes: 3
- {kind: dilation, name: fig3-4-dilation, title: 'Figures 3 and 4: a texture as a surface, and its dilation',
  headline: true}
- kind: basis
  name: fig6-basis
  title: 'Figure 6: a curve in a B-spline basis'
  descriptor:
    vbfd: {}
    transform:
      fda: {size: 12, order: 4}
  classifier: naive-bayes
- kind: curves
  name: fig7-coefficients
  title: 'Figure 7: curves and their coefficients, each minus its mean'
  descriptor:
    vbfd: {}
    transform:
    - none
    - fda:
        size: 20
        coefficients: [alpha, beta]
  classifier: naive-bayes
  classes: 3
  subtract_mean: true
