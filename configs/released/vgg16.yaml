# VGG16 as the survey's authors released it, beside the true functions. For Table 8, add
# --set task=cifar10. `afbench table --paper` tests each `as_released` row against the published figure.
name: released-vgg16
task: cifar100
models: [vgg16]
activations:
  - relu
  - lrelu
  - prelu
  - elu
  - celu
  - softplus
  - {name: "faults.py:LReLU", label: LReLU as released, as_released: lrelu}
  - {name: "faults.py:PReLU", label: PReLU as released, as_released: prelu}
  - {name: "faults.py:ELU", label: ELU as released, as_released: elu}
  - {name: "faults.py:CELU", label: CELU as released, as_released: celu}
  - {name: "faults.py:Softplus", label: Softplus as released, as_released: softplus}
seeds: 5
