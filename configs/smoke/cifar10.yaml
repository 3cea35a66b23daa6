# Shows in seconds that the task runs. Its scores mean nothing.
name: smoke-cifar10
task: cifar10
models: [mobilenet, vgg16]
activations: [relu, pau]
seeds: 1
train: {epochs: 1, batch_size: 16}
data: {train_limit: 32, test_limit: 16}
