# A first run that needs no download: a small CNN on the handwritten digits that scikit-learn ships.
task: digits
models: [smallcnn]
activations: [sigmoid, tanh, relu, prelu, elu, gelu, swish, mish]
seeds: 5
train: {epochs: 10, batch_size: 64, lr: 1e-3}
