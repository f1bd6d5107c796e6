title: 'FDA Table 2: VBFD and its spline coefficients on Outex'
notes: ['The paper does not define its ± values, which are too small to be a standard deviation over folds.',
  'The LDA accuracies do not reproduce on held-out images, but come close on the training set. That suggests
    how they arose and does not prove it: the paper states no validation scheme.']
dataset: {name: outex13}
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
training_accuracy: true
published:
- {accuracy: 23.0, std: 0.1, features: 86}
- {accuracy: 51.4, std: 0.2, features: 80}
- {accuracy: 24.9, std: 0.1, features: 25}
- {accuracy: 47.3, std: 0.2, features: 86}
- {accuracy: 57.0, std: 0.1, features: 65}
- {accuracy: 48.1, std: 0.1, features: 15}
- {accuracy: 92.0, std: 0.0, features: 86}
- {accuracy: 92.5, std: 0.1, features: 80}
- {accuracy: 91.8, std: 0.2, features: 50}
published_for:
  dataset: Outex13
  sampling: {}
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
- {kind: sweep, name: fig12-sweep, title: 'Figure 12: accuracy against basis size and order', headline: true}
