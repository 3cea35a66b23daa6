# The speech network as its authors released it: the second GRU runs along the batch, padding is not masked, and
# padded frames are decoded. Run this to compare with the printed numbers, and ../librispeech.yaml to compare activations.
name: released-librispeech
task: librispeech
models: [{name: deepspeech2, released: true}]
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
  epochs: 10
  batch_size: 10
  optimizer: adamw
  weight_decay: 0.01
  schedule: onecycle
  lr: 5e-4  # at the peak
  frequency_mask: 30
  time_mask: 100
