# Shows in seconds that the task runs. Its scores mean nothing.
name: smoke-multi30k
task: multi30k
models: [seq2seq]
activations: [relu, prelu]
seeds: 1
train: {epochs: 2, batch_size: 32}
data: {train_limit: 64, test_limit: 8}
