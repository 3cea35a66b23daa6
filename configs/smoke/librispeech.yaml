# Shows in seconds that the task runs. Its scores mean nothing.
name: smoke-librispeech
task: librispeech
models: [deepspeech2]
activations: [relu, prelu]
seeds: 1
train: {epochs: 1, batch_size: 2}
data: {train_limit: 2, test_limit: 2}
