# Shows in seconds that the task runs. Its scores mean nothing.
name: smoke-cifar100
task: cifar100
models: [googlenet, resnet50, senet18, densenet121]
activations: [swish]
seeds: 1
train: {epochs: 1, batch_size: 4}
data: {train_limit: 8, test_limit: 8}
