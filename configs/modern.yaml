# The functions that papers since 2022 compare with, beside the survey's best, on the survey's CIFAR-100 recipe.
# Trials that cifar100.yaml has trained in the same results folder are not trained again.
# SwiGLU and GEGLU halve the channels, which only some networks follow: --model vit --activation swiglu
task: cifar100
models: [mobilenet, resnet50, vit]
activations:
  - relu
  - gelu
  - softplus
  - {name: swish, beta: 0.25}
  - mish
  - pau
  - identity  # a control
  - relu6
  - hardswish
  - gelu_tanh
  - relu2
  - starrelu
  - golu
  - telu
  - serf
  - logish
  - smish
  - smu
  - erfact
  - xielu
seeds: 5
