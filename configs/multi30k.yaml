# Table 11 of the survey, first column: German to English with an LSTM encoder and decoder, five seeds each.
task: multi30k
models: [seq2seq]
activations:
  - sigmoid
  - tanh
  - elliott
  - relu
  - lrelu
  - prelu
  - elu
  - selu
  - gelu
  - celu
  - softplus
  - {name: swish, beta: 0.25}  # the constants written out are the authors' starting values
  - abrelu
  - lisht
  - {name: srs, alpha: 10, beta: 10}
  - mish
  - {name: pau, denominator: sum, a: [1, 1, 1, 1, 1, 1], b: [1, 1, 1, 1]}
  - pdelu
seeds: 5
train:
  epochs: 50
  batch_size: 256
  optimizer: adam
  lr: 1e-3
  clip_norm: 1
  teacher_forcing: 0.5
