title: "The default against a pretrained network, the papers' methods and the usual baselines"
notes:
  - All rows of a data set see the same channels. The baselines share the default's classifier.
validation: {folds: 10, seed: 0}
experiments:
  - &colour
    dataset: [{name: outex13, title: Outex13 colour}, {name: vistex, title: VisTex colour}]
    channels: rgb
    descriptor: &methods [default, pretrained, default+pretrained, lbp, glcm, gabor, first-order]
  - {<<: *colour, descriptor: vbfd, classifier: lda}
  - {<<: *colour, descriptor: multiq, classifier: naive-bayes}

  - &grey
    dataset: [{name: outex13, title: Outex13 grey}, curet]
    channels: grey
    descriptor: *methods
  - {<<: *grey, descriptor: &fractal [vbfd, {label: vbfd α, vbfd: {}, transform: {fda: {size: 70}}}], classifier: lda}
  - {<<: *grey, descriptor: multiq, classifier: naive-bayes}

  - &brodatz
    dataset: brodatz
    sampling: {window: 200, placement: stride}  # 9 disjoint windows
    descriptor: *methods
  - {<<: *brodatz, descriptor: *fractal, classifier: lda}
  - {<<: *brodatz, descriptor: multiq, classifier: naive-bayes}

  # Trained on upright images, and tested on eight other angles.
  - dataset: outex10
    descriptor:
      - default
      - pretrained
      - default+pretrained
      - {label: lbp invariant, lbp: {rotation: true}}
      - {label: glcm invariant, glcm: {rotation: true}}

  # Photographs of materials.
  - dataset: fmd
    descriptor: [default, pretrained, default+pretrained, {label: lbp, lbp: {radii: 1}}, glcm, first-order]
figures:
  - {kind: ranking, name: ranking, title: Methods on shared folds, headline: true}
