# GoogLeNet's LReLU as the survey's authors released it, with slope 1, beside the true one. For Table 8, add
# --set task=cifar10.
name: released-googlenet
task: cifar100
models: [googlenet]
activations:
  - relu
  - lrelu
  - {name: lrelu, slope: 1, label: LReLU as released, as_released: lrelu}
seeds: 5
