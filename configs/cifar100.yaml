# Tables 9 and 10 of the survey: 18 activations in six CNNs on CIFAR-100, five seeds each.
task: cifar100
models: [mobilenet, vgg16, googlenet, resnet50, senet18, densenet121]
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
  - srs
  - mish
  - pau
  - pdelu
seeds: 5
train:
  epochs: 100
  batch_size: 64
  optimizer: adam
  lr: 1e-3
  schedule: step  # a tenth of the rate ...
  drop_after: 80  # ... after this many epochs
  padding: 4      # then a random 32×32 crop
  flip: true
