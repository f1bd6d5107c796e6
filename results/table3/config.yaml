title: 'Multi-q Table 3: selecting q by the gain that each brings'
notes: [The paper does not state its threshold; it is 0 here.]
dataset: {name: brodatz, classes: 40, crop: 512}
sampling: {window: 200, count: 10, placement: random, seed: 0}
descriptor:
  multiq:
    q: ['0.5:0.5:2', '0.2:0.2:2', '0.1:0.1:2', '0.05:0.05:2', '0.01:0.01:2', '0.005:0.005:2', '0.001:0.001:2']
  transform: select
classifier: naive-bayes
validation: {folds: 10, seed: 0, split: windows, tuning: test-folds}
spread: {seeds: 20, class_sets: 40}
published:
- {accuracy: 52.75, features: 4}
- {accuracy: 73.75, features: 4}
- {accuracy: 80, features: 6}
- {accuracy: 80.25, features: 7}
- {accuracy: 81.5, features: 21}
- {accuracy: 81.75, features: 26}
- {accuracy: 82, features: 27}
published_for:
  dataset: {name: Brodatz, classes: 40}
  sampling: {window: 200, count: 10, placement: random}
  descriptor:
    tsallis:
      q: ['0.5:0.5:2', '0.2:0.2:2', '0.1:0.1:2', '0.05:0.05:2', '0.01:0.01:2', '0.005:0.005:2', '0.001:0.001:2']
    transform: select
  classifier: Bayes
figures:
- {kind: threshold, name: threshold, title: 'Table 3: accuracy against the number of q values kept', headline: true}
- kind: selection
  name: fig6-prefixes
  title: 'Figure 6: accuracy of each prefix of the entropies, and its gain'
  descriptor:
    multiq: {q: '0.1:0.1:2'}
    transform: select
  headline: true
- kind: confusion
  name: fig7-confusion
  title: 'Figure 7: confusion matrices'
  descriptor:
  - bgs
  - multiq:
      q: [0.2, '0.1:0.1:2']
  - multiq: {q: '0.1:0.1:2'}
    transform: select
