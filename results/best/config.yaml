title: The default against a pretrained network, the papers' methods and the usual baselines
notes: [All rows of a data set see the same channels. The baselines share the default's classifier.]
validation: {folds: 10, seed: 0}
experiments:
- dataset:
  - {name: outex13, title: Outex13 colour}
  - {name: vistex, title: VisTex colour}
  channels: rgb
  descriptor: [default, pretrained, default+pretrained, lbp, glcm, gabor, first-order]
- dataset:
  - {name: outex13, title: Outex13 colour}
  - {name: vistex, title: VisTex colour}
  channels: rgb
  descriptor: vbfd
  classifier: lda
- dataset:
  - {name: outex13, title: Outex13 colour}
  - {name: vistex, title: VisTex colour}
  channels: rgb
  descriptor: multiq
  classifier: naive-bayes
- dataset:
  - {name: outex13, title: Outex13 grey}
  - {name: curet}
  channels: grey
  descriptor: [default, pretrained, default+pretrained, lbp, glcm, gabor, first-order]
- dataset:
  - {name: outex13, title: Outex13 grey}
  - {name: curet}
  channels: grey
  descriptor:
  - vbfd
  - label: vbfd α
    vbfd: {}
    transform:
      fda: {size: 70}
  classifier: lda
- dataset:
  - {name: outex13, title: Outex13 grey}
  - {name: curet}
  channels: grey
  descriptor: multiq
  classifier: naive-bayes
- dataset: {name: brodatz}
  sampling: {window: 200, placement: stride}
  descriptor: [default, pretrained, default+pretrained, lbp, glcm, gabor, first-order]
- dataset: {name: brodatz}
  sampling: {window: 200, placement: stride}
  descriptor:
  - vbfd
  - label: vbfd α
    vbfd: {}
    transform:
      fda: {size: 70}
  classifier: lda
- dataset: {name: brodatz}
  sampling: {window: 200, placement: stride}
  descriptor: multiq
  classifier: naive-bayes
- dataset: {name: outex10}
  descriptor:
  - default
  - pretrained
  - default+pretrained
  - label: lbp invariant
    lbp: {rotation: true}
  - label: glcm invariant
    glcm: {rotation: true}
- dataset: {name: fmd}
  descriptor:
  - default
  - pretrained
  - default+pretrained
  - label: lbp
    lbp: {radii: 1}
  - glcm
  - first-order
figures:
- {kind: ranking, name: ranking, title: Methods on shared folds, headline: true}
