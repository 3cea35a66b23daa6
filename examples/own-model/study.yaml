task: images
models: ["torchvision.models:resnet18"]
activations: [relu, gelu, sigmoid]
seeds: 3
data: {folder: images, size: 16, validation: 0.2}
train:
  epochs: 4
  batch_size: 32
  lr: [1e-4, 1e-3]  # each activation gets both, and is shown at its better one
  padding: 1
  flip: false       # a mirrored digit is not that digit
